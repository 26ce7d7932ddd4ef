//go:build !linux || !cgo

package cudatest

import (
	"errors"
	"testing"
)

func requireSupport(t testing.TB) {
	t.Helper()
	t.Skip("the CUDA driver needs Linux and cgo")
}

func load(_, _ string) error { return errors.ErrUnsupported }

func setFault(string, int, int) {}

// Count has no stand-in to ask in this build.
func Count(string) int { return 0 }

// Unmap has no stand-in to tell in this build.
func Unmap(uintptr, int) {}
