/* One MPI rank is elsewhere while the rest wait at a barrier. */
#include <mpi.h>
#include <semaphore.h>
#include <string.h>

static volatile double sink;

__attribute__((noinline)) void lost_receive(void) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sink = value;
}

int main(int argc, char **argv) {
    int rank, ball = 0;
    sem_t never;
    sem_init(&never, 0, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 2 && !strcmp(argv[1], "receives")) lost_receive();
    if (rank == 2 && !strcmp(argv[1], "sleeps")) sem_wait(&never);
    if (rank == 2 && !strcmp(argv[1], "computes")) for (double i = 1;; i++) sink += 1 / i;
    while (!strcmp(argv[1], "talks")) MPI_Allreduce(MPI_IN_PLACE, &ball, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
