//go:build linux && cgo

package cudatest

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

static long (*count)(const char *);
static void (*fail)(const char *, long, int);
static void (*unmap)(unsigned long long, size_t);

static const char *load(const char *driver_path, const char *nvml_path) {
	void *driver = dlopen(driver_path, RTLD_NOW);
	if (!driver || !dlopen(nvml_path, RTLD_NOW)) return dlerror();
	count = dlsym(driver, "standin_count");
	fail = dlsym(driver, "standin_fail");
	unmap = dlsym(driver, "standin_unmap");
	return NULL;
}

static long call_count(const char *name) { return count(name); }
static void call_fail(const char *call, long skip, int result) { fail(call, skip, result); }
static void call_unmap(unsigned long long address, size_t size) { unmap(address, size); }
*/
import "C"

import (
	"errors"
	"testing"
	"unsafe"
)

func requireSupport(testing.TB) {}

func cString(s string) *C.char { return (*C.char)(unsafe.Pointer(&append([]byte(s), 0)[0])) }

func load(driver, nvml string) error {
	if message := C.load(cString(driver), cString(nvml)); message != nil {
		return errors.New(C.GoString(message))
	}
	return nil
}

func setFault(call string, skip, result int) { C.call_fail(cString(call), C.long(skip), C.int(result)) }

// Count returns how often the stand-in's function of that name was called, or one of its gauges:
// "handles", "queued", "registered", "unpinned" and "faults". See standin_count.
func Count(name string) int { return int(C.call_count(cString(name))) }

// Unmap leaves a part of the stand-in's device memory only reserved.
func Unmap(address uintptr, size int) { C.call_unmap(C.ulonglong(address), C.size_t(size)) }
