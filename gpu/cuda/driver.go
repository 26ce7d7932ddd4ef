//go:build linux && cgo

package cuda

// The table of entry points is static in loader.h, so no other file may include it.

/*
#cgo CFLAGS: -D_GNU_SOURCE
#cgo LDFLAGS: -ldl
#include "loader.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// The driver is never unloaded: it has threads of its own, and the application may be using it.
var (
	opening  sync.Mutex
	opened   atomic.Bool
	absentAt atomic.Uint64 // the count of loaded libraries when the driver was last not among them
)

func open(load C.int) error {
	opening.Lock()
	defer opening.Unlock()
	if opened.Load() {
		return nil
	}
	var why [512]C.char
	if C.open_driver(load, &why[0], C.size_t(len(why))) == 0 {
		return fmt.Errorf("%w: %s", ErrNoDriver, C.GoString(&why[0]))
	}
	opened.Store(true)
	return nil
}

// Loaded reports whether the process has loaded the driver. It never loads it.
func Loaded() bool {
	if opened.Load() {
		return true
	}
	// Even with RTLD_NOLOAD, dlopen searches the file system, so ask only after a change.
	added := uint64(C.libraries_added())
	if added == absentAt.Load() {
		return false
	}
	if open(0) != nil {
		absentAt.Store(added)
		return false
	}
	return true
}

func initialize() error {
	if err := open(1); err != nil {
		return err
	}
	return check("cuInit", C.call_cuInit(0))
}

func check(call string, result C.CUresult) error {
	if result == 0 {
		return nil
	}
	err := &Error{Call: call, Code: int(result), Name: "unnamed error"}
	var name *C.char
	if C.call_cuGetErrorName(result, &name) == 0 {
		err.Name = C.GoString(name)
	}
	return err
}

// IsDestroyed reports whether err says that a context no longer exists.
func IsDestroyed(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Code == C.CUDA_ERROR_CONTEXT_IS_DESTROYED
}

// idle reports whether a result means that CUDA is not in use, and so owns no memory.
func idle(result C.CUresult) bool {
	switch result {
	case C.CUDA_ERROR_NOT_INITIALIZED, C.CUDA_ERROR_DEINITIALIZED,
		C.CUDA_ERROR_STUB_LIBRARY, C.CUDA_ERROR_NO_DEVICE:
		return true
	}
	return false
}

// Describe looks an address up. It neither loads nor initialises the driver: a process that has
// done neither has only ordinary memory, and may still want to fork.
func Describe(address uintptr) (Allocation, error) {
	if !Loaded() {
		return Allocation{}, nil
	}
	a := C.pointer_attributes(C.CUdeviceptr(address))
	// cuda.h gives INVALID_CONTEXT as one answer for an address that no context knows.
	if idle(a.result) || a.result == C.CUDA_ERROR_INVALID_CONTEXT {
		return Allocation{}, nil
	}
	if err := check("cuPointerGetAttributes", a.result); err != nil {
		return Allocation{}, err
	}
	found := Allocation{Kind: Device, Context: wrap(a.context), Device: int(int32(a.device))}
	if a.size != 0 {
		found.End = uintptr(a.start) + uintptr(a.size)
	}
	switch {
	case a.managed != 0:
		found.Kind = Managed
	case a._type == C.CU_MEMORYTYPE_HOST:
		found.Kind = Pinned
	case a._type == 0:
		return Allocation{}, nil
	}
	return found, nil
}

// UUIDs loads the driver and lists the devices that it shows this process, by ordinal.
func UUIDs() ([][16]byte, error) {
	if err := initialize(); err != nil {
		return nil, err
	}
	var count C.int
	if err := check("cuDeviceGetCount", C.call_cuDeviceGetCount(&count)); err != nil {
		return nil, err
	}
	ids := make([][16]byte, count)
	for ordinal := range ids {
		device, err := deviceAt(ordinal)
		if err != nil {
			return nil, err
		}
		id := (*C.CUuuid)(unsafe.Pointer(&ids[ordinal]))
		if err := check("cuDeviceGetUuid", C.call_cuDeviceGetUuid(id, device)); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func deviceAt(ordinal int) (C.CUdevice, error) {
	var device C.CUdevice
	err := check("cuDeviceGet", C.call_cuDeviceGet(&device, C.int(ordinal)))
	return device, err
}

// Retain loads the driver and holds a device's primary context, which is the one that the CUDA
// runtime uses, until release is called.
func Retain(ordinal int) (primary Context, release func() error, err error) {
	if err := initialize(); err != nil {
		return nil, nil, err
	}
	device, err := deviceAt(ordinal)
	if err != nil {
		return nil, nil, err
	}
	var handle C.CUcontext
	if err := check("cuDevicePrimaryCtxRetain", C.call_cuDevicePrimaryCtxRetain(&handle, device)); err != nil {
		return nil, nil, err
	}
	return context(handle), func() error {
		return check("cuDevicePrimaryCtxRelease", C.call_cuDevicePrimaryCtxRelease(device))
	}, nil
}

// Current returns the calling thread's context, or nil.
func Current() (Context, error) {
	if !Loaded() {
		return nil, nil
	}
	var handle C.CUcontext
	result := C.call_cuCtxGetCurrent(&handle)
	if idle(result) {
		return nil, nil
	}
	return wrap(handle), check("cuCtxGetCurrent", result)
}

// ContextOf returns the context in which a stream was created.
func ContextOf(s Stream) (Context, error) {
	if !Loaded() {
		return nil, fmt.Errorf("%w is loaded, so %#x is not a stream", ErrNoDriver, uintptr(s))
	}
	var handle C.CUcontext
	err := check("cuStreamGetCtx", C.call_cuStreamGetCtx(C.CUstream(s), &handle))
	return context(handle), err
}

type context uintptr

func wrap(handle C.CUcontext) Context {
	if handle == 0 {
		return nil
	}
	return context(handle)
}

func (c context) Do(body func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := check("cuCtxPushCurrent", C.call_cuCtxPushCurrent(C.CUcontext(c))); err != nil {
		return err
	}
	defer func() {
		var popped C.CUcontext
		if popErr := check("cuCtxPopCurrent", C.call_cuCtxPopCurrent(&popped)); err == nil {
			err = popErr
		}
	}()
	return body()
}

func (c context) call(name string, call func() C.CUresult) error {
	return c.Do(func() error { return check(name, call()) })
}

func (c context) Wait() error {
	return c.call("cuCtxSynchronize", func() C.CUresult { return C.call_cuCtxSynchronize() })
}

func (c context) NewStream() (Stream, error) {
	var s C.CUstream
	err := c.call("cuStreamCreate", func() C.CUresult {
		return C.call_cuStreamCreate(&s, C.CU_STREAM_NON_BLOCKING)
	})
	return Stream(s), err
}

func (c context) WaitStream(s Stream) error {
	return c.call("cuStreamSynchronize", func() C.CUresult { return C.call_cuStreamSynchronize(C.CUstream(s)) })
}

func (c context) DestroyStream(s Stream) error {
	return c.call("cuStreamDestroy", func() C.CUresult { return C.call_cuStreamDestroy(C.CUstream(s)) })
}

func (c context) NewEvent() (Event, error) {
	var e C.CUevent
	err := c.call("cuEventCreate", func() C.CUresult {
		return C.call_cuEventCreate(&e, C.CU_EVENT_BLOCKING_SYNC|C.CU_EVENT_DISABLE_TIMING)
	})
	return Event(e), err
}

func (c context) Record(e Event, s Stream) error {
	return c.call("cuEventRecord", func() C.CUresult { return C.call_cuEventRecord(C.CUevent(e), C.CUstream(s)) })
}

func (c context) WaitEvent(e Event) error {
	return c.call("cuEventSynchronize", func() C.CUresult { return C.call_cuEventSynchronize(C.CUevent(e)) })
}

func (c context) DestroyEvent(e Event) error {
	return c.call("cuEventDestroy", func() C.CUresult { return C.call_cuEventDestroy(C.CUevent(e)) })
}

func base(p []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(p)) }

func (c context) Pin(p []byte) error {
	return c.call("cuMemHostRegister", func() C.CUresult {
		return C.call_cuMemHostRegister(base(p), C.size_t(len(p)), C.CU_MEMHOSTREGISTER_PORTABLE)
	})
}

func (c context) Unpin(p []byte) error {
	return c.call("cuMemHostUnregister", func() C.CUresult { return C.call_cuMemHostUnregister(base(p)) })
}

func (c context) StartCopy(to, from uintptr, n int64, s Stream) error {
	return c.call("cuMemcpyAsync", func() C.CUresult {
		return C.call_cuMemcpyAsync(C.CUdeviceptr(to), C.CUdeviceptr(from), C.size_t(n), C.CUstream(s))
	})
}

func (c context) StartSet(to uintptr, value byte, n int64, s Stream) error {
	return c.call("cuMemsetD8Async", func() C.CUresult {
		return C.call_cuMemsetD8Async(C.CUdeviceptr(to), C.uchar(value), C.size_t(n), C.CUstream(s))
	})
}

func (c context) Upload(to uintptr, from []byte) error {
	return c.call("cuMemcpyHtoD", func() C.CUresult {
		return C.call_cuMemcpyHtoD(C.CUdeviceptr(to), base(from), C.size_t(len(from)))
	})
}

func (c context) Download(to []byte, from uintptr) error {
	return c.call("cuMemcpyDtoH", func() C.CUresult {
		return C.call_cuMemcpyDtoH(base(to), C.CUdeviceptr(from), C.size_t(len(to)))
	})
}

func (c context) Alloc(kind Kind, n int64) (uintptr, error) {
	var (
		device C.CUdeviceptr
		host   unsafe.Pointer
	)
	switch kind {
	case Device:
		err := c.call("cuMemAlloc", func() C.CUresult { return C.call_cuMemAlloc(&device, C.size_t(n)) })
		return uintptr(device), err
	case Managed:
		err := c.call("cuMemAllocManaged", func() C.CUresult {
			return C.call_cuMemAllocManaged(&device, C.size_t(n), C.CU_MEM_ATTACH_GLOBAL)
		})
		return uintptr(device), err
	case Pinned:
		err := c.call("cuMemHostAlloc", func() C.CUresult {
			return C.call_cuMemHostAlloc(&host, C.size_t(n), C.CU_MEMHOSTALLOC_PORTABLE)
		})
		return uintptr(host), err
	}
	return 0, fmt.Errorf("CUDA does not allocate %v memory", kind)
}

func (c context) AllocPooled(n int64, s Stream) (uintptr, error) {
	var device C.CUdeviceptr
	err := c.call("cuMemAllocAsync", func() C.CUresult {
		return C.call_cuMemAllocAsync(&device, C.size_t(n), C.CUstream(s))
	})
	return uintptr(device), err
}

func (c context) Free(kind Kind, address uintptr) error {
	if kind == Pinned {
		return c.call("cuMemFreeHost", func() C.CUresult { return C.call_cuMemFreeHost(unsafe.Add(nil, address)) })
	}
	return c.call("cuMemFree", func() C.CUresult { return C.call_cuMemFree(C.CUdeviceptr(address)) })
}
