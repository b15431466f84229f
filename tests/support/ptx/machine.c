/* Runs one kernel's threads as a GPU may: programs, warps and lanes in a random order.
 *
 * The executor defines NUM_REGISTERS ahead of this file, and appends the kernel's `run_thread`.
 */
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;

#define WARP 32
/* Registers and shared memory start out as this byte, so that a read of either before a write goes astray. */
#define POISON 0x5A
/* More backward branches than any thread of a test's batch takes. */
#define MOST_LOOPS 20000000

typedef struct {
    u64 start, end;
} Buffer;

typedef struct {
    const u64 *parameters;
    const Buffer *buffers; /* the memory that the arguments point into */
    u32 num_buffers, programs, threads, shared_bytes, seed;
} Launch;

/* Why a thread has paused. */
typedef enum { FINISHED, WARP_SYNC, BARRIER } Pause;

typedef struct {
    u32 resume_at; /* the number of the synchronization point where it paused, or 0 at the start */
    u32 loops;
    u64 registers[NUM_REGISTERS];
} Thread;

typedef struct {
    Launch launch;
    u32 program;
    Thread *threads;
    u8 *shared;
    u64 exchange[1024]; /* what each thread offers to the rest of its warp */
    const char *fault;
    jmp_buf on_fault;
} Machine;

static Pause run_thread(Machine *machine, Thread *thread, u32 tid);

static _Noreturn void fail(Machine *machine, const char *fault) {
    machine->fault = fault;
    longjmp(machine->on_fault, 1);
}

static void *global_memory(Machine *machine, u64 address, u32 size) {
    if (address % size) {
        fail(machine, "a misaligned access");
    }
    for (u32 number = 0; number < machine->launch.num_buffers; number++) {
        Buffer buffer = machine->launch.buffers[number];
        if (buffer.start <= address && address < buffer.end && size <= buffer.end - address) {
            return (void *)address;
        }
    }
    fail(machine, "an access outside every argument");
}

static void *shared_memory(Machine *machine, u32 address, u32 size) {
    if (address % size || (u64)address + size > machine->launch.shared_bytes) {
        fail(machine, "a bad access to shared memory");
    }
    return machine->shared + address;
}

static void count_loop(Machine *machine, Thread *thread) {
    if (++thread->loops > MOST_LOOPS) {
        fail(machine, "a loop that does not end");
    }
}

static u32 random_below(Machine *machine, u32 bound) { return rand_r(&machine->launch.seed) % bound; }

static void shuffle(Machine *machine, u32 *order, u32 count) {
    for (u32 next = 0; next < count; next++) {
        u32 place = random_below(machine, next + 1);
        order[next] = order[place];
        order[place] = next;
    }
}

/* Runs a warp to its next barrier or to its end. Its lanes must meet at every synchronization point on the way. */
static Pause run_warp(Machine *machine, u32 warp) {
    Thread *lanes = machine->threads + warp * WARP;
    Pause pause;
    do {
        u32 first = random_below(machine, WARP);
        pause = run_thread(machine, lanes + first, warp * WARP + first);
        for (u32 step = 1; step < WARP; step++) {
            u32 lane = first ^ step;
            if (run_thread(machine, lanes + lane, warp * WARP + lane) != pause ||
                lanes[lane].resume_at != lanes[first].resume_at) {
                fail(machine, "the lanes of a warp wait at different places");
            }
        }
    } while (pause == WARP_SYNC);
    return pause;
}

static void run_program(Machine *machine) {
    u32 num_warps = machine->launch.threads / WARP, order[32];
    memset(machine->shared, POISON, machine->launch.shared_bytes);
    memset(machine->threads, POISON, machine->launch.threads * sizeof(Thread));
    for (u32 tid = 0; tid < machine->launch.threads; tid++) {
        machine->threads[tid].resume_at = machine->threads[tid].loops = 0;
    }
    Pause pause;
    do {
        shuffle(machine, order, num_warps);
        pause = run_warp(machine, order[0]);
        for (u32 next = 1; next < num_warps; next++) {
            if (run_warp(machine, order[next]) != pause ||
                machine->threads[order[next] * WARP].resume_at != machine->threads[order[0] * WARP].resume_at) {
                fail(machine, "the warps of a program wait at different barriers");
            }
        }
    } while (pause == BARRIER);
}

/* Returns the first fault, or NULL. */
const char *run_launch(const Launch *launch) {
    Machine *machine = calloc(1, sizeof(Machine));
    u32 *order = calloc(launch->programs, sizeof(u32));
    machine->launch = *launch;
    machine->threads = malloc(launch->threads * sizeof(Thread));
    machine->shared = malloc(launch->shared_bytes + 1);
    shuffle(machine, order, launch->programs);
    if (!setjmp(machine->on_fault)) {
        for (u32 next = 0; next < launch->programs; next++) {
            machine->program = order[next];
            run_program(machine);
        }
    }
    const char *fault = machine->fault;
    free(machine->shared);
    free(machine->threads);
    free(machine);
    free(order);
    return fault;
}
