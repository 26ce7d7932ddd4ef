// Package cuda binds the few calls of the CUDA driver that gosion, its tests and its benchmark
// need. It finds the driver at run time, and knows nothing of containers or of staging.
//
// Its exported names are not for applications, which bring their own binding.
package cuda

import (
	"errors"
	"fmt"
)

// ErrNoDriver reports that the CUDA driver is missing, or that this build cannot load it.
var ErrNoDriver = errors.New("no CUDA driver")

// Error is a failed call to the driver.
type Error struct {
	Call string // such as "cuMemcpyAsync"
	Code int    // the CUresult
	Name string // such as "CUDA_ERROR_ILLEGAL_ADDRESS"
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s (%d)", e.Call, e.Name, e.Code) }

// Kind says who allocated some memory, and so who can reach it.
type Kind int

// The kinds of memory.
const (
	Ordinary Kind = iota // unknown to CUDA
	Pinned               // host memory that CUDA has allocated or registered
	Managed              // moves between host and device
	Device               // out of the host's reach
)

func (k Kind) String() string {
	switch k {
	case Ordinary:
		return "ordinary"
	case Pinned:
		return "pinned"
	case Managed:
		return "managed"
	case Device:
		return "device"
	}
	return fmt.Sprintf("Kind(%d)", int(k))
}

// Allocation is what the driver knows about an address.
type Allocation struct {
	Kind    Kind
	Context Context // nil for memory from a pool or from cuMemCreate, which belongs to a device
	Device  int     // CUDA's ordinal
	End     uintptr // the first address past the allocation, mapped or only reserved; 0 if unknown
}

// Owner returns a context in which the allocation can be used, until release is called.
func (a Allocation) Owner() (owner Context, release func() error, err error) {
	if a.Context == nil {
		return Retain(a.Device)
	}
	return a.Context, func() error { return nil }, nil
}

// Stream is a CUstream.
type Stream uintptr

// The default streams, which mean another stream in each context.
const (
	LegacyStream    Stream = 1
	PerThreadStream Stream = 2
)

// Event is a CUevent.
type Event uintptr

// Context is a CUcontext. A context is current on an OS thread, and goroutines move between
// threads, so each method makes it current for one call and leaves the thread as it was.
type Context interface {
	// Do runs body on one thread, with the context current.
	Do(body func() error) error
	// Wait returns when all work queued in the context has finished.
	Wait() error

	// NewStream returns a stream that does not wait for the default stream.
	NewStream() (Stream, error)
	WaitStream(Stream) error
	DestroyStream(Stream) error

	// NewEvent returns an event whose waiter sleeps rather than spins.
	NewEvent() (Event, error)
	Record(Event, Stream) error
	WaitEvent(Event) error
	DestroyEvent(Event) error

	// Pin page-locks memory from outside the Go heap for all contexts, while this one lives.
	Pin([]byte) error
	Unpin([]byte) error

	// StartCopy and StartSet queue work on a stream.
	StartCopy(to, from uintptr, n int64, s Stream) error
	StartSet(to uintptr, value byte, n int64, s Stream) error
	// Upload and Download copy on the default stream, and are done with the slice on return.
	Upload(to uintptr, from []byte) error
	Download(to []byte, from uintptr) error

	// Alloc returns pinned, managed or device memory.
	Alloc(kind Kind, n int64) (uintptr, error)
	// AllocPooled returns device memory from the stream-ordered allocator.
	AllocPooled(n int64, s Stream) (uintptr, error)
	Free(kind Kind, address uintptr) error
}
