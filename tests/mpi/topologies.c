/* Cartesian, graph and distributed graph topologies. */
#include "harness.h"

static int topology_of(MPI_Comm comm) {
  int kind;
  MPI_Topo_test(comm, &kind);
  return kind;
}

/* Two rows of three, whose ends are joined, and one rank left over. */
static void grid(void) {
  MPI_Comm made, comm, column, point;
  int dims[2] = {0, 3}, periods[2] = {0, 1}, coords[2], source, destination, value, sum;
  MPI_Dims_create(6, 2, dims);
  MPI_Cart_map(WORLD, 2, dims, periods, &value);
  MPI_Cart_create(WORLD, 2, dims, periods, 1, &made);
  REQUIRE(value == (rank < 6 ? rank : MPI_UNDEFINED) && (made == MPI_COMM_NULL) == (rank == 6));
  if (rank == 6) return;
  MPI_Comm_dup(made, &comm);
  MPI_Comm_free(&made);

  MPI_Cart_get(comm, 2, erase(dims, 2), erase(periods, 2), coords);
  REQUIRE(dims[0] == 2 && dims[1] == 3 && !periods[0] && periods[1] && coords[0] * 3 + coords[1] == rank);
  MPI_Cart_rank(comm, (int[]){1, -1}, &value);
  MPI_Cart_coords(comm, value, 2, coords);
  REQUIRE(value == 5 && coords[0] == 1 && coords[1] == 2);
  MPI_Cart_shift(comm, 0, 1, &source, &destination);
  REQUIRE(source == (rank < 3 ? MPI_PROC_NULL : rank - 3) && destination == (rank < 3 ? rank + 3 : MPI_PROC_NULL));
  MPI_Cart_shift(comm, 1, -4, &source, &destination);
  REQUIRE(source == rank / 3 * 3 + (rank + 1) % 3 && destination == rank / 3 * 3 + (rank + 2) % 3);

  MPI_Cart_sub(comm, (int[]){1, 0}, &column);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, column);
  MPI_Cart_get(column, 1, dims, periods, coords);
  REQUIRE(sum == 2 * (rank % 3) + 3 && dims[0] == 2 && coords[0] == rank / 3);
  MPI_Cart_sub(column, (int[]){0}, &point);
  MPI_Cartdim_get(point, &value);
  REQUIRE(value == 0 && topology_of(point) == MPI_CART);
  MPI_Comm_free(&point);
  MPI_Comm_free(&column);
  MPI_Comm_free(&comm);
}

static void graph(void) {
  const int index[] = {3, 3, 5}, edges[] = {2, 2, 0, 0, 0};
  int nodes, count, *got_index = blank(3), *got = blank(6);
  MPI_Comm comm;
  MPI_Graph_create(WORLD, 3, index, edges, 0, &comm);
  REQUIRE((comm == MPI_COMM_NULL) == (rank >= 3));
  if (rank >= 3) return;
  MPI_Graphdims_get(comm, &nodes, &count);
  MPI_Graph_get(comm, 3, 6, got_index, got);
  REQUIRE(nodes == 3 && count == 5 && topology_of(comm) == MPI_GRAPH);
  REQUIRE(memcmp(got_index, index, sizeof index) == 0 && memcmp(got, edges, sizeof edges) == 0 && got[5] == BLANK);
  MPI_Graph_neighbors_count(comm, 1, &count);
  MPI_Graph_neighbors(comm, 2, 1, erase(got, 2));
  REQUIRE(count == 0 && got[0] == 0 && got[1] == BLANK);
  MPI_Comm_free(&comm);
}

/* Each edge leads to the next rank and weighs 10 more than the rank that it leaves. Frees the communicator. */
static void require_ring(MPI_Comm comm, int weighted) {
  const int before = (rank + ranks - 1) % ranks, after = (rank + 1) % ranks;
  int in, out, flag, source, destination, source_weight = BLANK, destination_weight = BLANK, heard;
  MPI_Dist_graph_neighbors_count(comm, &in, &out, &flag);
  MPI_Dist_graph_neighbors(comm, 1, &source, &source_weight, 1, &destination, &destination_weight);
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, &heard, 1, MPI_INT, comm);
  REQUIRE(in == 1 && out == 1 && flag == weighted && source == before && destination == after && heard == before);
  REQUIRE(source_weight == (weighted ? before + 10 : BLANK) && destination_weight == (weighted ? rank + 10 : BLANK));
  REQUIRE(topology_of(comm) == MPI_DIST_GRAPH);
  MPI_Comm_free(&comm);
}

static void distributed_graphs(void) {
  const int before = (rank + ranks - 1) % ranks, after = (rank + 1) % ranks, one = 1;
  int *degrees = blank(ranks), *destinations = numbered(ranks, 1);
  MPI_Comm comm;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &before, &(int){before + 10}, 1, &after, &(int){rank + 10}, MPI_INFO_NULL, 0,
                                 &comm);
  require_ring(comm, 1);
  MPI_Dist_graph_create(WORLD, 1, &before, &one, &rank, MPI_UNWEIGHTED, MPI_INFO_NULL, 1, &comm);
  require_ring(comm, 0);

  for (int i = 0; i < ranks; i++) degrees[i] = 1;
  destinations[ranks - 1] = 0;
  const int speaks = rank == ranks - 1;
  MPI_Dist_graph_create(WORLD, speaks ? ranks : 0, numbered(ranks, 0), degrees, destinations,
                        speaks ? numbered(ranks, 10) : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &comm);
  require_ring(comm, 1);
}

static void mistakes(void) {
  const int one = 1, two = 2, no = 0;
  int value;
  MPI_Comm comm;
  return_errors();
  REQUIRE(topology_of(WORLD) == MPI_UNDEFINED);
  REQUIRE_ERROR(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(WORLD, &value));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Cart_create(WORLD, 1, &two, &no, 0, &comm));
  REQUIRE_ERROR(MPI_ERR_DIMS, MPI_Cart_create(WORLD, 1, &no, &no, 0, &comm));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Graph_create(WORLD, 1, &one, &two, 0, &comm));
  REQUIRE_ERROR(MPI_ERR_RANK,
                MPI_Dist_graph_create(WORLD, 1, &no, &one, &two, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm));
  MPI_Cart_create(WORLD, 1, &one, &no, 0, &comm);
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Cart_shift(comm, 1, 1, &value, &value));
  REQUIRE_ERROR(MPI_ERR_TOPOLOGY, MPI_Graph_neighbors_count(comm, 0, &value));
  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  const struct Case cases[] = {CASE(grid, 7), CASE(graph, 7), CASE(distributed_graphs, ANY_RANKS), CASE(mistakes, 1)};
  return RUN_CASES(cases);
}
