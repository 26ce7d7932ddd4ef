//go:build mpi

#include "bridge.h"

#include <stdlib.h>
#include <string.h>

struct gosion_outgoing {
	gosion_outgoing *next;
	int64_t number;
	MPI_Request request;
	unsigned char frame[];
};

int gosion_init(int level) {
	int provided;
	return MPI_Init_thread(NULL, NULL, level, &provided);
}

// The barrier keeps a rank out of MPI_Finalize while another may yet abort:
// Open MPI 4's mpirun can deadlock if the two meet.
int gosion_finalize(void) {
	int err = MPI_Barrier(MPI_COMM_WORLD);
	return err ? err : MPI_Finalize();
}

MPI_Fint gosion_world(void) { return MPI_Comm_c2f(MPI_COMM_WORLD); }

void gosion_abort(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

int gosion_is_null(MPI_Fint comm) { return MPI_Comm_f2c(comm) == MPI_COMM_NULL; }

int gosion_is_inter(MPI_Fint comm) {
	int inter = 0;
	MPI_Comm_test_inter(MPI_Comm_f2c(comm), &inter);
	return inter;
}

int gosion_open(gosion_link *l, MPI_Fint comm) {
	int err, is_main, length;
	l->thread = pthread_self();
	l->receiving = MPI_REQUEST_NULL;
	if ((err = MPI_Query_thread(&l->level)) || (err = MPI_Is_thread_main(&is_main)))
		return err;
	if (l->level < MPI_THREAD_SERIALIZED && !is_main)
		return GOSION_WRONG_THREAD;
	if ((err = MPI_Get_processor_name(l->host, &length)) ||
	    (err = MPI_Comm_dup(MPI_Comm_f2c(comm), &l->comm)) ||
	    (err = MPI_Comm_set_errhandler(l->comm, MPI_ERRORS_RETURN)) ||
	    (err = MPI_Comm_rank(l->comm, &l->rank)))
		return err;
	return MPI_Comm_size(l->comm, &l->size);
}

// A link that is not drained is left allocated: MPI may still use its memory,
// and a later communicator in its place could be handed its frames.
int gosion_close(gosion_link *l, int drained) {
	int err = gosion_cancel_recv(&l->receiving);
	if (err || !drained)
		return err;
	err = MPI_Comm_free(&l->comm);
	free(l);
	return err;
}

int gosion_may_call(const gosion_link *l) {
	return l->level >= MPI_THREAD_SERIALIZED || pthread_equal(l->thread, pthread_self());
}

gosion_result gosion_send_frame(gosion_link *l, int to, const void *frame, int count) {
	if (!gosion_may_call(l))
		return (gosion_result){.err = GOSION_WRONG_THREAD};
	gosion_outgoing *o = malloc(sizeof *o + (size_t)count);
	if (!o)
		return (gosion_result){.err = GOSION_NO_MEMORY};
	memcpy(o->frame, frame, (size_t)count);
	gosion_result r = {0};
	r.err = MPI_Isend(o->frame, count, MPI_BYTE, to, GOSION_FRAME_TAG, l->comm, &o->request);
	if (!r.err) {
		o->number = ++l->sent;
		r = gosion_test(&o->request, 0);
	}
	if (r.err || r.done) {
		free(o);
	} else {
		o->next = l->outgoing;
		l->outgoing = o;
	}
	return r;
}

int gosion_is_sending(const gosion_link *l, int64_t number) {
	for (const gosion_outgoing *o = l->outgoing; o; o = o->next)
		if (o->number == number)
			return 1;
	return 0;
}

static int advance_sends(gosion_link *l) {
	for (gosion_outgoing **p = &l->outgoing, *o; (o = *p);) {
		gosion_result r = gosion_test(&o->request, 0);
		if (r.err)
			return r.err;
		if (r.done) {
			*p = o->next;
			free(o);
		} else {
			p = &o->next;
		}
	}
	return MPI_SUCCESS;
}

gosion_result gosion_poll(gosion_link *l) {
	if (!gosion_may_call(l))
		return (gosion_result){.err = GOSION_WRONG_THREAD};
	int err = advance_sends(l);
	if (!err && l->receiving == MPI_REQUEST_NULL)
		err = gosion_start_recv(l, MPI_ANY_SOURCE, GOSION_FRAME_TAG, l->inbox, sizeof l->inbox, &l->receiving);
	if (err)
		return (gosion_result){.err = err};
	gosion_result r = gosion_test(&l->receiving, 1);
	l->received += r.done;
	return r;
}

int gosion_start_send(gosion_link *l, int to, int tag, void *data, int count, MPI_Request *r) {
	if (!gosion_may_call(l))
		return GOSION_WRONG_THREAD;
	return MPI_Isend(data, count, MPI_BYTE, to, tag, l->comm, r);
}

int gosion_start_recv(gosion_link *l, int from, int tag, void *data, int count, MPI_Request *r) {
	if (!gosion_may_call(l))
		return GOSION_WRONG_THREAD;
	return MPI_Irecv(data, count, MPI_BYTE, from, tag, l->comm, r);
}

int gosion_start_balance(gosion_link *l, MPI_Request *r) {
	l->balance = l->sent - l->received;
	return MPI_Iallreduce(MPI_IN_PLACE, &l->balance, 1, MPI_INT64_T, MPI_SUM, l->comm, r);
}

gosion_result gosion_test(MPI_Request *request, int want_count) {
	gosion_result r = {0};
	MPI_Status status;
	r.err = MPI_Test(request, &r.done, &status);
	if (!r.err && r.done && want_count) {
		r.source = status.MPI_SOURCE;
		r.err = MPI_Get_count(&status, MPI_BYTE, &r.count);
	}
	return r;
}

int gosion_cancel_recv(MPI_Request *r) {
	if (*r == MPI_REQUEST_NULL)
		return MPI_SUCCESS;
	int err = MPI_Cancel(r);
	return err ? err : MPI_Wait(r, MPI_STATUS_IGNORE);
}
