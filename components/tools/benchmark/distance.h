/* How far apart two ranks' cores are. A virtual machine's cores move about on its host, which changes every figure
 * severalfold, so only runs at one distance can be compared. */
#pragma once

/* Every rank calls these. */
void open_distance_probe(void);
/* The seconds that a cache line takes from one rank to the other; 0 unless the job is two ranks on one host. */
double probe_distance(void);

/* Seconds on a steady clock. MPI_Wtime's cost and resolution differ between libraries. */
double now(void);
