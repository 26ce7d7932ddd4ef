//go:build mpi

package mpi

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo noescape gosion_send_frame
#cgo nocallback gosion_send_frame
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>
#include "bridge.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"time"
	"unsafe"
)

const maxFrame = C.GOSION_MAX_FRAME

// wantedLevel is lowered by tests.
var wantedLevel int = C.MPI_THREAD_MULTIPLE

var (
	errWrongThread = errors.New("mpi: called from a thread other than the one that initialised MPI, which needs MPI_THREAD_SERIALIZED or more")
	errNoMemory    = errors.New("mpi: out of memory")
)

func check(code C.int) error {
	switch code {
	case C.MPI_SUCCESS:
		return nil
	case C.GOSION_WRONG_THREAD:
		return errWrongThread
	case C.GOSION_NO_MEMORY:
		return errNoMemory
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return fmt.Errorf("mpi: %s", C.GoStringN(&text[0], length))
}

func state() (initialised, finalised bool) {
	var i, f C.int
	C.MPI_Initialized(&i)
	C.MPI_Finalized(&f)
	return i != 0, f != 0
}

func initialise() error { return check(C.gosion_init(C.int(wantedLevel))) }
func finalise() error   { return check(C.gosion_finalize()) }
func yield()            { C.sched_yield() }

// World returns the Fortran handle of MPI_COMM_WORLD, once MPI is initialised.
func World() int { return int(C.gosion_world()) }

// Abort ends every process of the job with the exit status.
func Abort(status int) { C.gosion_abort(C.int(status)) }

// A link is a private MPI communicator. It takes one call at a time.
type link struct{ c *C.gosion_link }

func openLink(handle int) (link, error) {
	switch {
	case C.gosion_is_null(C.MPI_Fint(handle)) != 0:
		return link{}, errors.New("mpi: the communicator is MPI_COMM_NULL")
	case C.gosion_is_inter(C.MPI_Fint(handle)) != 0:
		return link{}, errors.New("mpi: the communicator is an intercommunicator")
	}
	c := (*C.gosion_link)(C.calloc(1, C.sizeof_gosion_link))
	if c == nil {
		return link{}, errNoMemory
	}
	if err := check(C.gosion_open(c, C.MPI_Fint(handle))); err != nil {
		C.free(unsafe.Pointer(c))
		return link{}, err
	}
	return link{c}, nil
}

func (l link) rank() int           { return int(l.c.rank) }
func (l link) size() int           { return int(l.c.size) }
func (l link) host() string        { return C.GoString(&l.c.host[0]) }
func (l link) multithreaded() bool { return l.c.level == C.MPI_THREAD_MULTIPLE }
func (l link) mayCall() bool       { return C.gosion_may_call(l.c) != 0 }
func (l link) allSent() bool       { return l.c.outgoing == nil }
func (l link) balanced() bool      { return l.c.balance == 0 }

func (l link) close(drained bool) error { return check(C.gosion_close(l.c, flag(drained))) }

func flag(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

// sendFrame returns 0 if the frame has gone, else a number for isSending.
func (l link) sendFrame(to int, frame []byte) (number int64, err error) {
	r := C.gosion_send_frame(l.c, C.int(to), unsafe.Pointer(&frame[0]), C.int(len(frame)))
	if r.err != 0 || r.done != 0 {
		return 0, check(r.err)
	}
	return int64(l.c.sent), nil
}

func (l link) isSending(number int64) bool { return C.gosion_is_sending(l.c, C.int64_t(number)) != 0 }

// poll returns the next frame, which is valid until the next call, or nil.
func (l link) poll() (frame []byte, from int, err error) {
	r := C.gosion_poll(l.c)
	if r.err != 0 || r.done == 0 {
		return nil, 0, check(r.err)
	}
	return unsafe.Slice((*byte)(&l.c.inbox[0]), r.count), int(r.source), nil
}

// A request is an operation that MPI has begun. It keeps its memory pinned
// until it has ended.
type request struct {
	handle    *C.MPI_Request
	pin       runtime.Pinner
	receiving bool
	count     int // bytes received
}

func (r *request) start(data []byte, call func() C.int) (*request, error) {
	r.handle = new(C.MPI_Request)
	if len(data) > 0 {
		r.pin.Pin(&data[0])
	}
	if err := check(call()); err != nil {
		r.pin.Unpin()
		return nil, err
	}
	return r, nil
}

func (l link) startSend(to, tag int, data []byte) (*request, error) {
	r := &request{}
	return r.start(data, func() C.int {
		return C.gosion_start_send(l.c, C.int(to), C.int(tag), unsafe.Pointer(&data[0]), C.int(len(data)), r.handle)
	})
}

func (l link) startRecv(from, tag int, data []byte) (*request, error) {
	r := &request{receiving: true}
	return r.start(data, func() C.int {
		return C.gosion_start_recv(l.c, C.int(from), C.int(tag), unsafe.Pointer(&data[0]), C.int(len(data)), r.handle)
	})
}

func (l link) startBalance() (*request, error) {
	r := &request{}
	return r.start(nil, func() C.int { return C.gosion_start_balance(l.c, r.handle) })
}

func (r *request) test() (done bool, err error) {
	result := C.gosion_test(r.handle, flag(r.receiving))
	if result.err == 0 && result.done == 0 {
		return false, nil
	}
	r.pin.Unpin()
	r.count = int(result.count)
	return true, check(result.err)
}

func (r *request) cancelRecv() error {
	defer r.pin.Unpin()
	return check(C.gosion_cancel_recv(r.handle))
}

// nap sleeps for less than a millisecond, which Go's timers cannot.
func nap(d time.Duration) { C.usleep(C.useconds_t(d.Microseconds())) }
