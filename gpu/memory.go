package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gosion/gosion/gpu/cuda"
)

// memory is a view that has been checked, and whose earlier work has finished.
type memory interface {
	writeTo(w io.Writer, buffers *pool) (int64, error)
	// fill stops without an error where r ends.
	fill(r io.Reader, buffers *pool) (int64, error)
	// stage copies the memory into buffers, in order. deliver owns each, and puts it back.
	stage(buffers *pool, deliver func(buffer) error) error
}

// use finds out what v is, waits for the application's work on it, and runs body unless v is empty.
func (v View) use(mode access, body func(memory) error) (err error) {
	if err := v.validate(); err != nil || v.length == 0 {
		return err
	}
	allocation, err := cuda.Describe(v.address)
	if err != nil {
		return err
	}
	var owner cuda.Context
	if allocation.Kind != Ordinary {
		var release func() error
		if owner, release, err = allocation.Owner(); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, release()) }()
	}
	if err := waitForWork(owner, v.stream); err != nil {
		return err
	}
	m, err := v.open(allocation, owner, mode)
	if err != nil {
		return err
	}
	return body(m)
}

// Go's runtime ends the process if it finds a pointer below lowestAddress.
const lowestAddress = 4096

func (v View) validate() error {
	switch {
	case v.stager == nil:
		return errors.New("the view was not made by a Stager")
	case v.stager.transfers.isClosed():
		return ErrClosed
	case v.length < 0 || uint64(v.length) > uint64(^v.address):
		return errors.New("the length is out of range")
	case v.address < lowestAddress && v.length > 0:
		return errors.New("the address is null, or an offset from null")
	}
	return nil
}

func (v View) open(a cuda.Allocation, owner cuda.Context, mode access) (memory, error) {
	if a.Kind == Ordinary || a.Kind == Pinned {
		return openHost(v.address, v.length, mode)
	}
	// The driver checks each piece alone, and a piece may lie wholly in the next allocation.
	if a.End != 0 && v.address+uintptr(v.length) > a.End {
		return nil, fmt.Errorf("the allocation ends after %d bytes", a.End-v.address)
	}
	return deviceMemory{owner, v.address, v.length}, v.checkMapped()
}

// leastMapping is the granularity of cuMemMap.
const leastMapping = 2 << 20

// checkMapped looks for a part that is only reserved, on which the driver's copy would crash.
// cuMemGetAddressRange would take fewer calls, but some drivers fail it for sound memory.
func (v View) checkMapped() error {
	for next := int64(leastMapping); next-leastMapping < v.length; next += leastMapping {
		offset := min(next, v.length-1)
		a, err := cuda.Describe(v.address + uintptr(offset))
		if err != nil {
			return err
		}
		if a.Kind == Ordinary {
			return fmt.Errorf("no memory is mapped at byte %d", offset)
		}
	}
	return nil
}

// waitForWork waits for the named stream or, if there is none, for all streams. A default stream
// and "all" are taken in the memory's context and in the caller's, which may have peer access.
func waitForWork(owner cuda.Context, stream cuda.Stream) error {
	if stream > cuda.PerThreadStream {
		c, err := cuda.ContextOf(stream)
		if err != nil {
			return err
		}
		return c.WaitStream(stream)
	}
	current, err := cuda.Current()
	if err != nil {
		return err
	}
	for _, c := range slices.Compact([]cuda.Context{owner, current}) {
		switch {
		case c == nil:
			continue
		case stream == 0:
			err = c.Wait()
		default:
			err = c.WaitStream(stream)
		}
		// A context stays current on other threads after it is destroyed; it has no work.
		if err != nil && (c == owner || !cuda.IsDestroyed(err)) {
			return err
		}
	}
	return nil
}

// writeAll does not trust w to report a short write.
func writeAll(w io.Writer, p []byte) (int64, error) {
	n, err := w.Write(p)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return int64(n), err
}

// readAvailable fills p, or as much of it as r has left. io.ReadFull would not tell the end of r
// from an io.ErrUnexpectedEOF by which r reports damage.
func readAvailable(r io.Reader, p []byte) (int64, error) {
	var filled int64
	for len(p) > 0 {
		n, err := r.Read(p)
		filled, p = filled+int64(n), p[n:]
		if err == io.EOF {
			break
		}
		if err != nil {
			return filled, err
		}
	}
	return filled, nil
}
