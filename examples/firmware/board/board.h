/* A board in QEMU. The result of main becomes QEMU's exit status. */
#ifndef BOARD_H
#define BOARD_H

void board_print(const char *text);

#endif
