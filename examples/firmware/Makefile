# make run [CORE=m4|m33|m3|m0|rv32] [TOOLCHAIN=gcc|clang] [FLOAT=soft|hard] [KEM=1|0] [SIGN=1|0]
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

# For each core: maskc's target, the compiler's flags, the linker script and QEMU's board.
TARGET_m33 := m4
TARGET := $(or $(TARGET_$(CORE)),$(CORE))
FLOAT_soft := -mfloat-abi=soft
FLOAT_hard := -mfloat-abi=hard -mfpu=fpv4-sp-d16
ifeq ($(CORE),rv32)
GCC := riscv64-unknown-elf-gcc
TRIPLE := riscv32-unknown-elf
CPU := -march=rv32imc -mabi=ilp32 -mcmodel=medany $(if $(filter clang,$(TOOLCHAIN)),-mno-relax)
else
GCC := arm-none-eabi-gcc
TRIPLE := arm-none-eabi
CPU := -mcpu=cortex-$(CORE) -mthumb $(FLOAT_$(FLOAT))
endif
SCRIPT_m33 := board/mps2-an505.ld
SCRIPT_rv32 := board/virt.ld
SCRIPT := $(or $(SCRIPT_$(CORE)),board/mps2.ld)
QEMU_m4 := qemu-system-arm -M mps2-an386
QEMU_m33 := qemu-system-arm -M mps2-an505
QEMU_m3 := qemu-system-arm -M mps2-an385
QEMU_m0 := qemu-system-arm -M microbit \
	-global nrf51-soc.flash-size=0x400000 -global nrf51-soc.sram-size=0x400000
QEMU_rv32 := qemu-system-riscv32 -M virt -bios none
# The Cortex-M0 would need the compiler's helpers for masked C.
SECOND := $(if $(filter m0,$(CORE)),m0,c)

GENERATED := $(BUILD)/generated/$(TARGET)
OUT := $(BUILD)/$(CORE)-$(TOOLCHAIN)-$(FLOAT)-kem$(KEM)-sign$(SIGN)

CROSS_gcc := $(GCC)
CROSS_clang := clang --target=$(TRIPLE)
LDFLAGS_clang := -fuse-ld=lld
CROSS := $(CROSS_$(TOOLCHAIN)) $(CPU)
WARNINGS := -Wall -Wextra -Werror
CROSS_CFLAGS := -std=c99 -O2 $(WARNINGS) -ffreestanding -ffunction-sections -fdata-sections
# `second` is masked C, to show that it links beside assembly. A product should use assembly.
CROSS_CFLAGS += -DMASKC_ACCEPT_VALUE_LEAKAGE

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

$(eval $(call masked,first,fpr,S,falcon.fpr --target $(TARGET)))
$(eval $(call masked,second,fpr,$(if $(filter c,$(SECOND)),c,S),\
	falcon.fpr --target $(SECOND) --order 2 --prefix fpr2_))
$(eval $(call masked,kem,mlkem,S,kem.mlkem --target $(TARGET)))
$(eval $(call masked,sign,mldsa,S,mldsa.mldsa --target $(TARGET)))
$(eval $(call masked,host,fpr,c,falcon.fpr))

LIBRARIES := first second
ifeq ($(KEM),1)
LIBRARIES += kem
CROSS_CFLAGS += -DWITH_KEM
endif
ifeq ($(SIGN),1)
LIBRARIES += sign
CROSS_CFLAGS += -DWITH_SIGN
endif

HEADERS := $(foreach library,$(LIBRARIES),$($(library)_HEADER)) board/board.h fill/fill.h
SOURCES := main.c board/startup.c board/memory.c fill/predictable.c fill/stm32f4.c \
	$(foreach library,$(LIBRARIES),$($(library)_SOURCES))

$(OUT)/%.o: % $(HEADERS)
	@mkdir -p $(@D)
	$(CROSS) $(CROSS_CFLAGS) -I$(GENERATED) -c $< -o $@

$(OUT)/firmware.elf: $(SOURCES:%=$(OUT)/%.o) $(SCRIPT)
	$(CROSS) $(LDFLAGS_$(TOOLCHAIN)) -nostdlib -T $(SCRIPT) -Wl,--gc-sections \
		$(filter %.o,$^) -o $@

run: $(OUT)/firmware.elf
	$(QEMU_$(CORE)) -display none -semihosting -kernel $<

$(BUILD)/host/%.o: % $(host_HEADER)
	@mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) -I$(GENERATED) -c $< -o $@

$(BUILD)/hosted: $(patsubst %,$(BUILD)/host/%.o,hosted.cpp fill/hosted.c $(host_SOURCES))
	$(CXX) $^ -o $@

hosted: $(BUILD)/hosted
	$<

clean:
	rm -rf $(BUILD)
