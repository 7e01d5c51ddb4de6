/* Tells a leak from memory that is only settling.
 *
 * Pools and caches grow whenever traffic sets a new record, by steps that dwarf a slow leak but come ever more rarely.
 * A leak grows all the time. So a run is cut into some hundreds of periods of equal work, and what counts is how many
 * of them end higher than all before. Nothing here depends on the clock. */
#ifndef FLATNESS_H
#define FLATNESS_H

#include "harness.h"

enum { MOST_PERIODS = 1024, FEWEST_PERIODS = MOST_PERIODS / 2 };

/* The lowest reading of each period. When it is full, periods become twice as long. */
struct Gauge {
  long lowest[MOST_PERIODS];
  long readings;
  int doublings;
};

/* Of the later half of a run. */
struct Trend {
  long growth, percent_rising;
};

static inline long lesser(long one, long other) { return one < other ? one : other; }
static inline long periods_of(const struct Gauge* gauge) { return gauge->readings >> gauge->doublings; }

static inline void record(struct Gauge* gauge, long reading) {
  if (periods_of(gauge) == MOST_PERIODS) {
    for (long i = 0; i < MOST_PERIODS / 2; i++)
      gauge->lowest[i] = lesser(gauge->lowest[2 * i], gauge->lowest[2 * i + 1]);
    gauge->doublings++;
  }
  long* lowest = &gauge->lowest[periods_of(gauge)];
  *lowest = gauge->readings++ % (1L << gauge->doublings) == 0 ? reading : lesser(*lowest, reading);
}

/* Needs FEWEST_PERIODS. */
static inline struct Trend trend_of(const struct Gauge* gauge) {
  const long periods = periods_of(gauge), half = periods / 2;
  const long* later = &gauge->lowest[periods - half];
  long rises = 0;
  for (long i = 0, highest = later[-1]; i < half; i++) {
    if (later[i] > highest) highest = later[i], rises++;
  }
  return (struct Trend){later[half - 1] - later[-1], 100 * rises / half};
}

/* glibc counts the small blocks that it keeps for a thread as in use. Filling those lists makes them a constant. */
static inline long steady_heap_bytes(void) {
  for (size_t size = 24; size <= 1032; size += 16) {
    void* volatile blocks[16];
    for (int i = 0; i < LENGTH(blocks); i++) blocks[i] = malloc(size);
    for (int i = 0; i < LENGTH(blocks); i++) free(blocks[i]);
  }
  return heap_bytes();
}

/* Without the free memory that malloc holds on to, which is mostly the program's own former buffers. It can give all of
 * that back only if it has one arena. */
static inline void use_one_arena(void) { mallopt(M_ARENA_MAX, 1); }
static inline long trimmed_resident_bytes(void) {
  malloc_trim(0);
  return resident_bytes();
}

#endif
