# make run [KEM=MLKEM512|MLKEM768|MLKEM1024|SABLE|FLORETE|ESPADA] [ORDER=1]
# Builds the adapter for this machine, and exchanges one key through it.

KEM ?= MLKEM768
ORDER ?= 1
MASKC ?= maskc
BUILD ?= build
CFLAGS ?= -O2

SPEC_MLKEM512 := kem.mlkem -D K=2
SPEC_MLKEM768 := kem.mlkem -D K=3
SPEC_MLKEM1024 := kem.mlkem -D K=4
SPEC_SABLE := kem.sable
SPEC_FLORETE := kem.florete
SPEC_ESPADA := kem.espada

OUT := $(BUILD)/$(KEM)-$(ORDER)

.PHONY: run clean
run: $(OUT)/exchange
	$<

$(OUT)/maskc.h: Makefile
	$(MASKC) compile $(SPEC_$(KEM)) --order $(ORDER) --prefix masked_kem_ --out $(OUT)

$(OUT)/exchange: $(OUT)/maskc.h kem.c exchange.c api.h masks.h randombytes.h
	$(CC) $(CFLAGS) -Wall -Wextra -Werror -DKEM_$(KEM) -I$(OUT) kem.c exchange.c $(OUT)/*.c -o $@

clean:
	rm -rf $(BUILD)
