/* ChipWhisperer's hardware layer on the emulated board, for the target of `maskc campaign`.
 * The board has no trigger pin, so its first LED stands in. */
#include <stdint.h>

#define UART(offset) (*(volatile uint32_t *)(0x40004000 + (offset)))
#define DATA UART(0)
#define STATE UART(4)
#define CONTROL UART(8)
#define DIVIDER UART(16)
#define SEND_FULL 1u
#define RECEIVE_FULL 2u
#define LEDS (*(volatile uint32_t *)0x40028000)

void platform_init(void) {}
void trigger_setup(void) {}
void trigger_high(void) { LEDS = 1; }
void trigger_low(void) { LEDS = 0; }

void init_uart(void)
{
    DIVIDER = 16;
    CONTROL = 3; /* both directions */
}

void putch(char byte)
{
    while (STATE & SEND_FULL) {}
    DATA = (uint8_t)byte;
}

char getch(void)
{
    while (!(STATE & RECEIVE_FULL)) {}
    return (char)DATA;
}
