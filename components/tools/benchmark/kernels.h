/* The communication patterns that the benchmark times. Plain MPI, so that any library can run them. */
#pragma once

#include <stdbool.h>

typedef struct {
  const char* name;
  /* Makes the buffers, types and requests for the current size. */
  void (*prepare)(void);
  /* Runs one round, and returns how many operations that was. */
  int (*round)(void);
  /* Whether only the first and last ranks take part. */
  bool pair;
  /* If not 0, rounds are timed singly, and the figure is the time that one in this many exceeds. */
  int rarity;
} Kernel;

/* Ends the job unless `holds`. */
void require(bool holds, const char* complaint);

/* Null if there is none of that name. */
const Kernel* find_kernel(const char* name);

/* Every rank calls these three. Between the first and the last, a round checks one byte of each message; the round
 * that check_kernel runs checks them all. */
void open_kernel(const Kernel* kernel, int message_size);
void check_kernel(const Kernel* kernel);
void close_kernel(void);

bool takes_part(const Kernel* kernel);
