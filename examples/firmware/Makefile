# make run [CORE=m4|m33] [TOOLCHAIN=gcc|clang] [FLOAT=soft|hard] [KEM=1|0] [SIGN=1|0]
#   boots the firmware in QEMU
# make hosted
#   runs the C++ example on this machine

CORE ?= m4
TOOLCHAIN ?= gcc
FLOAT ?= soft
KEM ?= 1
SIGN ?= 1
MASKC ?= maskc
BUILD ?= build

GENERATED := $(BUILD)/generated
OUT := $(BUILD)/$(CORE)-$(TOOLCHAIN)-$(FLOAT)-kem$(KEM)-sign$(SIGN)

ARM_CC_gcc := arm-none-eabi-gcc
ARM_CC_clang := clang --target=arm-none-eabi
ARM_LDFLAGS_clang := -fuse-ld=lld
FLOAT_soft := -mfloat-abi=soft
FLOAT_hard := -mfloat-abi=hard -mfpu=fpv4-sp-d16
ARM_CC := $(ARM_CC_$(TOOLCHAIN)) -mcpu=cortex-$(CORE) -mthumb $(FLOAT_$(FLOAT))
MACHINE_m4 := mps2-an386
MACHINE_m33 := mps2-an505
SCRIPT_m4 := board/mps2.ld
SCRIPT_m33 := board/mps2-an505.ld
WARNINGS := -Wall -Wextra -Werror
ARM_CFLAGS := -std=c99 -O2 $(WARNINGS) -ffreestanding -ffunction-sections -fdata-sections
# `second` is masked C, to show that it links beside assembly. A product should use assembly.
ARM_CFLAGS += -DMASKC_ACCEPT_VALUE_LEAKAGE

.PHONY: all run hosted clean
all: $(OUT)/firmware.elf

# $(call masked,folder,file stem,c or S,spec and options)
# The dependency file makes the header depend on the spec and on all that it imports.
define masked
$(GENERATED)/$1/$2.h: Makefile
	$(MASKC) compile $4 --out $$(@D) --depfile $(GENERATED)/$1.d
$(GENERATED)/$1/$2.$3 $(GENERATED)/$1/maskc.c: $(GENERATED)/$1/$2.h ;
-include $(GENERATED)/$1.d
$1_HEADER := $(GENERATED)/$1/$2.h
$1_SOURCES := $(GENERATED)/$1/$2.$3 $(GENERATED)/$1/maskc.c
endef

$(eval $(call masked,first,fpr,S,falcon.fpr --target m4))
$(eval $(call masked,second,fpr,c,falcon.fpr --order 2 --prefix fpr2_))
$(eval $(call masked,kem,mlkem,S,kem.mlkem --target m4))
$(eval $(call masked,sign,mldsa,S,mldsa.mldsa --target m4))
$(eval $(call masked,host,fpr,c,falcon.fpr))

LIBRARIES := first second
ifeq ($(KEM),1)
LIBRARIES += kem
ARM_CFLAGS += -DWITH_KEM
endif
ifeq ($(SIGN),1)
LIBRARIES += sign
ARM_CFLAGS += -DWITH_SIGN
endif

HEADERS := $(foreach library,$(LIBRARIES),$($(library)_HEADER)) board/board.h fill/fill.h
SOURCES := main.c board/startup.c board/memory.c fill/predictable.c fill/stm32f4.c \
	$(foreach library,$(LIBRARIES),$($(library)_SOURCES))

$(OUT)/%.o: % $(HEADERS)
	@mkdir -p $(@D)
	$(ARM_CC) $(ARM_CFLAGS) -I$(GENERATED) -c $< -o $@

$(OUT)/firmware.elf: $(SOURCES:%=$(OUT)/%.o) $(SCRIPT_$(CORE))
	$(ARM_CC) $(ARM_LDFLAGS_$(TOOLCHAIN)) -nostdlib -T $(SCRIPT_$(CORE)) -Wl,--gc-sections \
		$(filter %.o,$^) -o $@

run: $(OUT)/firmware.elf
	qemu-system-arm -M $(MACHINE_$(CORE)) -display none -semihosting -kernel $<

$(BUILD)/host/%.o: % $(host_HEADER)
	@mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) -I$(GENERATED) -c $< -o $@

$(BUILD)/hosted: $(patsubst %,$(BUILD)/host/%.o,hosted.cpp fill/hosted.c $(host_SOURCES))
	$(CXX) $^ -o $@

hosted: $(BUILD)/hosted
	$<

clean:
	rm -rf $(BUILD)
