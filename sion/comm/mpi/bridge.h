//go:build mpi

// MPI's handles and constants are macros that differ between libraries, so Go
// reaches them through these functions. They also join the calls of the fast
// paths, as every crossing from Go costs as much as a small send.

#ifndef GOSION_MPI_BRIDGE_H
#define GOSION_MPI_BRIDGE_H

#include <mpi.h>
#include <pthread.h>
#include <stdint.h>

enum {
	GOSION_FRAME_TAG = 0,
	GOSION_MAX_FRAME = 32 << 10,
	GOSION_WRONG_THREAD = -1, // beside MPI's error codes, which are positive
	GOSION_NO_MEMORY = -2,
};

typedef struct gosion_outgoing gosion_outgoing;

typedef struct {
	MPI_Comm comm;
	int rank, size, level;
	char host[MPI_MAX_PROCESSOR_NAME + 1];
	pthread_t thread;

	gosion_outgoing *outgoing; // frames that MPI has not finished sending
	int64_t sent, received;    // frames
	int64_t balance;
	MPI_Request receiving;
	unsigned char inbox[GOSION_MAX_FRAME];
} gosion_link;

typedef struct {
	int err, done, source, count;
} gosion_result;

int gosion_init(int level);
int gosion_finalize(void);
MPI_Fint gosion_world(void);
void gosion_abort(int status);

int gosion_is_null(MPI_Fint comm);
int gosion_is_inter(MPI_Fint comm);
int gosion_open(gosion_link *l, MPI_Fint comm);
int gosion_close(gosion_link *l, int drained);
int gosion_may_call(const gosion_link *l);

// Sends a copy of frame. Unless the result is done, it is still on its way
// under the number l->sent.
gosion_result gosion_send_frame(gosion_link *l, int to, const void *frame, int count);
int gosion_is_sending(const gosion_link *l, int64_t number);
// Advances the sends. If the result is done, l->inbox holds a frame until the
// next call.
gosion_result gosion_poll(gosion_link *l);

int gosion_start_send(gosion_link *l, int to, int tag, void *data, int count, MPI_Request *r);
int gosion_start_recv(gosion_link *l, int from, int tag, void *data, int count, MPI_Request *r);
// Starts to sum, in l->balance, the frames that are sent but not received.
int gosion_start_balance(gosion_link *l, MPI_Request *r);
gosion_result gosion_test(MPI_Request *r, int want_count);
int gosion_cancel_recv(MPI_Request *r);

#endif
