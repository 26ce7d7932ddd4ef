/* Takes the place of mpi.h when package sion/comm/mpi is compiled into the core, and passes its
 * calls to the program's MPI through a table. It has only what that package uses: an argument
 * that the table does not carry is pasted into a name, so that another value does not compile. */
#ifndef GOSION_ANYMPI_MPI_H
#define GOSION_ANYMPI_MPI_H

#include "table.h"

/* Weak, since cgo links each package by itself. Every MPI open sets it. */
__attribute__((weak)) const struct gosion_mpi *gosion_mpi;

typedef int MPI_Fint;
typedef gosion_mpi_handle MPI_Comm;
typedef gosion_mpi_handle MPI_Request;
typedef struct {
	int MPI_SOURCE, bytes;
} MPI_Status;

enum { MPI_SUCCESS, MPI_ERR_OTHER };
enum { MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE };
enum { MPI_MAX_ERROR_STRING = GOSION_MPI_TEXT, MPI_MAX_PROCESSOR_NAME = GOSION_MPI_TEXT };
#define MPI_COMM_NULL (gosion_mpi->null_comm)
#define MPI_REQUEST_NULL (gosion_mpi->null_request)
#define MPI_ANY_SOURCE (gosion_mpi->any_source)

/* Go calls these, so they cannot be macros. */
static inline int MPI_Initialized(int *flag) { return gosion_mpi->initialized(flag); }
static inline int MPI_Finalized(int *flag) { return gosion_mpi->finalized(flag); }
static inline int MPI_Error_string(int code, char *text, int *length) { return gosion_mpi->error_string(code, text, length); }

/* The program starts and ends MPI, and names the communicator. */
#define MPI_Barrier(comm) MPI_ERR_OTHER
#define MPI_Finalize() MPI_ERR_OTHER
#define MPI_Init_thread(argc, argv, level, provided) (*(provided) = (level), MPI_ERR_OTHER)
#define MPI_Comm_c2f(comm) (-1)

#define MPI_Abort(comm, status) gosion_mpi->abort(status)
#define MPI_Query_thread gosion_mpi->query_thread
#define MPI_Is_thread_main gosion_mpi->is_thread_main
#define MPI_Get_processor_name gosion_mpi->processor_name
#define MPI_Comm_f2c gosion_mpi->comm_f2c
#define MPI_Comm_test_inter gosion_mpi->comm_test_inter
#define MPI_Comm_dup gosion_mpi->comm_dup
#define MPI_Comm_rank gosion_mpi->comm_rank
#define MPI_Comm_size gosion_mpi->comm_size
#define MPI_Comm_free gosion_mpi->comm_free
#define MPI_Cancel gosion_mpi->cancel
#define MPI_Test(request, done, status) gosion_mpi->test(request, done, &(status)->MPI_SOURCE, &(status)->bytes)

#define MPI_Comm_set_errhandler(comm, handler) SET_##handler(comm)
#define SET_MPI_ERRORS_RETURN gosion_mpi->comm_return_errors
#define MPI_Isend(data, count, type, ...) SEND_##type(data, count, __VA_ARGS__)
#define SEND_MPI_BYTE gosion_mpi->send_bytes
#define MPI_Irecv(data, count, type, ...) RECEIVE_##type(data, count, __VA_ARGS__)
#define RECEIVE_MPI_BYTE gosion_mpi->receive_bytes
#define MPI_Iallreduce(in, out, count, type, op, ...) REDUCE_##in##_##type##_##op(out, count, __VA_ARGS__)
#define REDUCE_MPI_IN_PLACE_MPI_INT64_T_MPI_SUM gosion_mpi->sum
#define MPI_Wait(request, status) WAIT_##status(request)
#define WAIT_MPI_STATUS_IGNORE gosion_mpi->wait
#define MPI_Get_count(status, type, count) COUNT_##type(status, count)
#define COUNT_MPI_BYTE(status, count) (*(count) = (status)->bytes, MPI_SUCCESS)

#endif
