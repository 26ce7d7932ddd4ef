//go:build linux && mpi

package main

// #include "core.h"
import "C"

import (
	"errors"
	"io"
	"sync"
	"unsafe"

	"github.com/gosion/gosion/gpu"
	"github.com/gosion/gosion/sion"
)

// The stager lasts as long as the process, since pinning its buffers is slow.
var stager = sync.OnceValues(func() (*gpu.Stager, error) { return gpu.NewStager(gpu.Options{}) })

//export gosionCUDALoaded
func gosionCUDALoaded() C.bool { return C.bool(gpu.DriverLoaded()) }

// memory is the data argument of a transfer.
type memory struct {
	size   int64
	host   []byte
	device *gpu.View
}

func memoryAt(address C.uintptr_t, size C.sion_int64, cuda C.bool) (memory, error) {
	switch {
	case size == 0:
		return memory{}, nil
	case size < 0:
		return memory{}, errors.New("size times nitems is too large")
	case address == 0:
		return memory{}, errors.New("the data is NULL")
	case bool(cuda):
		return anyMemory(uintptr(address), int64(size))
	}
	return hostMemory(uintptr(address), int64(size)), nil
}

func hostMemory(address uintptr, size int64) memory {
	return memory{size: size, host: unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)}
}

func anyMemory(address uintptr, size int64) (memory, error) {
	kind, err := gpu.Classify(address)
	if err != nil || kind == gpu.Ordinary {
		return hostMemory(address, size), err
	}
	s, err := stager()
	if err != nil {
		return memory{}, err
	}
	view := s.View(address, size)
	if kind == gpu.Pinned {
		return hostMemory(address, size), view.Wait() // a kernel or a copy may be using it
	}
	return memory{size: size, device: &view}, nil
}

func (m memory) writeTo(t *sion.TaskWriter) (err error) {
	if m.device != nil {
		_, err = m.device.WriteTo(t)
	} else if m.size > 0 {
		_, err = t.Write(m.host)
	}
	return err
}

// writeKey copies from a device on this thread, which has the program's CUDA context.
func (m memory) writeKey(t *sion.TaskWriter, key uint64) error {
	if m.device == nil {
		return t.WriteKey(key, m.host)
	}
	r, w := io.Pipe()
	copied := make(chan error)
	go func() {
		err := t.CopyKey(key, r, m.size)
		r.CloseWithError(err)
		copied <- err
	}()
	_, err := m.device.WriteTo(w)
	w.CloseWithError(err)
	return <-copied
}

func (m memory) fill(r io.Reader) (err error) {
	if m.device != nil {
		_, err = m.device.Fill(r)
	} else {
		_, err = io.ReadFull(r, m.host)
	}
	return err
}
