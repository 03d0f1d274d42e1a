// Runs a batch of traces, and sums the powers of each signal's flips in each cycle and class.
// bench.py describes the words that it reads and writes.
#include <array>
#include <cstdint>
#include <cstdio>
#include <random>
#include <unordered_map>
#include <vector>

#include "Vbench.h"

using Words = std::vector<uint32_t>;
constexpr uint32_t RANDOM = 0x40000000, DONE = 0x40000004;
constexpr size_t SIGNALS = 7, POWERS = 4;

struct Memory {
    std::unordered_map<uint32_t, std::array<uint32_t, 1024>> pages;
    uint32_t &at(uint32_t address) { return pages[address >> 12][address >> 2 & 1023]; }
};

struct Trace {
    Words path;
    std::vector<uint8_t> flips;
    uint32_t done = 0, status = 0;
};

static Words take(size_t count)
{
    Words words(count);
    if (fread(words.data(), 4, count, stdin) != count)
        exit(1);
    return words;
}

static void give(const Words &words) { fwrite(words.data(), 4, words.size(), stdout); }

static Trace run(uint32_t boot, Memory &flash, Memory &ram, std::mt19937 *source, uint32_t most)
{
    Vbench core;  // A reset alone would leave the last trace in the pipeline.
    Trace trace;
    uint32_t before[SIGNALS] = {};
    core.boot = boot;
    for (int half = 0; half < 6; half++) {
        core.running = half == 0 || half == 5;
        core.clock = !(half & 1);
        core.eval();
    }
    while (!trace.done && trace.path.size() < most) {
        trace.path.push_back(core.pc);
        for (size_t i = 0; i < SIGNALS; i++) {
            trace.flips.push_back(__builtin_popcount(before[i] ^ core.signals[i]));
            before[i] = core.signals[i];
        }
        uint32_t fetches = core.fetches, accesses = core.accesses, read = core.read_bus;
        uint32_t instruction = flash.at(core.fetch_address), address = core.address;
        if (accesses && core.writes) {
            for (int byte = 0; byte < 4; byte++)
                if (core.bytes >> byte & 1)
                    ram.at(address) ^= (ram.at(address) ^ core.signals[6]) & 0xFFu << 8 * byte;
            trace.done = address == DONE;
            trace.status = core.signals[6];
        } else if (accesses && address == RANDOM) {
            read = source ? (*source)() : 0;
        } else if (accesses) {
            read = (flash.pages.count(address >> 12) ? flash : ram).at(address);
        }
        core.clock = 1;
        core.eval();
        core.fetched = fetches, core.instruction = instruction;
        core.accessed = accesses, core.read_bus = read;
        core.clock = 0;
        core.eval();
    }
    return trace;
}

int main()
{
    Words head = take(7);
    uint32_t traces = head[0], most = head[1], masked = head[2], fixed = head[5], varied = head[6];
    std::mt19937 source(head[3]);
    Memory flash;
    Words image = take(2 * fixed), places = take(varied), counts(2), sums;
    for (size_t i = 0; i < fixed; i++)
        flash.at(image[2 * i]) = image[2 * i + 1];
    Trace pilot;
    for (uint32_t number = 0; number <= traces; number++) {
        Memory ram;
        Words words = take(1 + varied);
        for (size_t i = 0; i < varied; i++)
            ram.at(places[i]) = words[1 + i];
        Trace trace = run(head[4], flash, ram, masked ? &source : nullptr, most);
        size_t samples = trace.flips.size();
        if (!number) {
            pilot = trace;
            sums.resize(2 * POWERS * samples);
        } else if (trace.path == pilot.path) {
            counts[words[0]]++;
            uint32_t *sum = &sums[words[0] * POWERS * samples];
            for (uint32_t flips : trace.flips)
                for (uint32_t k = 0, power = flips; k < POWERS; k++, power *= flips)
                    *sum++ += power;
        }
    }
    give({uint32_t(pilot.path.size()), pilot.done, pilot.status, counts[0], counts[1]});
    give(pilot.path);
    give(sums);
}
