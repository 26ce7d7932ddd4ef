package gpu

import (
	"fmt"
	"io"

	"github.com/gosion/gosion/gpu/cuda"
)

// A View is a range of memory of any Kind. It does not own the memory.
//
// Each transfer first waits for work that the application has queued, and is done with the memory
// when it returns. It leaves the calling thread's CUDA context as it was.
type View struct {
	stager  *Stager
	address uintptr
	length  int64
	stream  cuda.Stream
}

// View describes length bytes at an address from any CUDA binding, or from C. It must not be the
// address of a Go variable. Mistakes are reported by the transfer, so that they fail the checkpoint.
func (s *Stager) View(address uintptr, length int64) View {
	return View{stager: s, address: address, length: length}
}

// After returns a view whose transfers wait only for the given CUstream or cudaStream_t, while
// work on other streams goes on. With 0, as at first, they wait for all streams.
func (v View) After(stream uintptr) View {
	v.stream = cuda.Stream(stream)
	return v
}

// Wait returns when a transfer could start. From then on the host may use pinned memory directly.
func (v View) Wait() error {
	return v.explain("wait for", v.use(reading, func(memory) error { return nil }))
}

// WriteTo writes the memory to w. If w is a task's writer, the bytes are one record, and an error
// also fails the set on all ranks.
func (v View) WriteTo(w io.Writer) (written int64, err error) {
	err = v.use(reading, func(m memory) (err error) {
		if err := reserve(w, v.length); err != nil {
			return err
		}
		written, err = m.writeTo(w, v.stager.transfers)
		return err
	})
	return written, fail(w, v.explain("write", err))
}

// Fill reads from r until the memory is full. As with io.ReadFull, the error is io.EOF if r had
// nothing left, and io.ErrUnexpectedEOF if it had too little; what it had is in the memory. After
// any other error the memory's contents are unknown and the count is 0, and if r is a task's
// reader, its Close fails on all ranks.
func (v View) Fill(r io.Reader) (int64, error) {
	return v.judgeFill(v.fill(r))
}

// A CollectiveWriter can make many writes one collective call, as a *sion.Writer can.
type CollectiveWriter interface {
	io.Writer
	Collective(body func() error) error
}

// A CollectiveReader can make many reads one collective call, as a *sion.Reader can.
type CollectiveReader interface {
	io.Reader
	Collective(body func() error) error
}

// CollectiveWriteTo is WriteTo as one collective call, whatever the length and the outcome.
func (v View) CollectiveWriteTo(w CollectiveWriter) (written int64, err error) {
	err = w.Collective(func() (err error) {
		written, err = v.WriteTo(w)
		return err
	})
	return written, err
}

// CollectiveFill is Fill as one collective call, whatever the length and the outcome.
func (v View) CollectiveFill(r CollectiveReader) (int64, error) {
	var filled int64
	err := r.Collective(func() (err error) {
		filled, err = v.fill(r)
		return err
	})
	return v.judgeFill(filled, err)
}

func (v View) fill(r io.Reader) (filled int64, err error) {
	err = v.use(writing, func(m memory) (err error) {
		filled, err = m.fill(r, v.stager.transfers)
		return err
	})
	return filled, fail(r, v.explain("fill", err))
}

// judgeFill adds the errors for a stream that has ended, which are the caller's concern alone.
func (v View) judgeFill(filled int64, err error) (int64, error) {
	switch {
	case err != nil:
		return 0, err
	case filled == v.length:
		return filled, nil
	case filled == 0:
		return 0, io.EOF
	}
	return filled, io.ErrUnexpectedEOF
}

func (v View) explain(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("gpu: %s %d bytes at %#x: %w", operation, v.length, v.address, err)
}

// reserve tells a writer that has records that the next n bytes are one.
func reserve(w io.Writer, n int64) error {
	if records, ok := w.(interface{ Reserve(int64) error }); ok {
		return records.Reserve(n)
	}
	return nil
}

// fail passes an error to a stream that can tell the other ranks, and returns it.
func fail(stream any, err error) error {
	if shared, ok := stream.(interface{ Fail(error) }); ok && err != nil {
		shared.Fail(err)
	}
	return err
}
