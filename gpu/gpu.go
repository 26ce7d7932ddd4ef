// Package gpu moves CUDA memory to and from byte streams, such as a task's stream in a container.
//
// Device memory passes in pieces through reused pinned buffers, and the next pieces cross the
// bus while one is being written. The package uses the driver that the application has loaded,
// so it builds without a toolkit and runs without a GPU. It knows streams only by their methods,
// and nothing of containers or of NVML.
package gpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gosion/gosion/gpu/cuda"
)

var (
	// ErrNoDriver reports that the CUDA driver is missing, or that this build cannot use it.
	ErrNoDriver = cuda.ErrNoDriver
	// ErrClosed reports the use of a Stager after its Close.
	ErrClosed = errors.New("the stager is closed")
)

// DriverError is a failed call to the CUDA driver, with the driver's name for the failure.
type DriverError = cuda.Error

// Kind says who allocated some memory, and so who can reach it.
type Kind = cuda.Kind

// The kinds of memory.
const (
	Ordinary = cuda.Ordinary // unknown to CUDA
	Pinned   = cuda.Pinned   // from cudaMallocHost or cudaHostRegister
	Managed  = cuda.Managed  // from cudaMallocManaged
	Device   = cuda.Device   // from cudaMalloc, cudaMallocAsync or cuMemCreate
)

// DriverLoaded reports whether the process has loaded the CUDA driver. It never loads it, and is
// cheap enough to ask before every large write.
func DriverLoaded() bool { return cuda.Loaded() }

// Classify tells what kind of memory is at an address. It neither loads nor initialises the
// driver; until the application has, all memory is Ordinary.
func Classify(address uintptr) (Kind, error) {
	allocation, err := cuda.Describe(address)
	if err != nil {
		return Ordinary, fmt.Errorf("gpu: classify %#x: %w", address, err)
	}
	return allocation.Kind, nil
}

const (
	defaultPieceSize      = 4 << 20
	minPieceSize          = 4 << 10
	maxPieceSize          = 1 << 30
	defaultSnapshotBudget = 1 << 30
)

// Options size a Stager's buffers. The zero value is a good choice.
type Options struct {
	// PieceSize is the size of one buffer, from 4 KiB to 1 GiB. A running transfer uses up to
	// four. 0: 4 MiB.
	PieceSize int64
	// SnapshotBudget bounds the host memory of all snapshots that are not yet written. It is
	// allocated as needed. 0: 1 GiB.
	SnapshotBudget int64
}

// A Stager owns the pinned buffers through which views move. Pinning is slow, so keep one Stager
// for all checkpoints. It serves any device and context, and several goroutines at once.
type Stager struct {
	// A transfer never waits for buffers, since their holder may be a sender that is waiting for
	// this very task to collect. So only snapshots, in a pool of their own, have a limit.
	transfers, snapshots *pool
}

// NewStager returns a Stager. It allocates nothing, and does not touch the driver.
func NewStager(o Options) (*Stager, error) {
	size := cmp.Or(o.PieceSize, defaultPieceSize)
	if size < minPieceSize || size > maxPieceSize {
		return nil, fmt.Errorf("gpu: PieceSize %d is not between %d and %d", size, minPieceSize, maxPieceSize)
	}
	budget := cmp.Or(o.SnapshotBudget, defaultSnapshotBudget)
	if budget < size {
		return nil, fmt.Errorf("gpu: SnapshotBudget %d is less than one piece of %d bytes", budget, size)
	}
	return &Stager{transfers: newPool(size, unlimited), snapshots: newPool(size, budget/size)}, nil
}

// Close waits until earlier snapshots have been written, and frees the buffers. Whether a
// snapshot was written well is for its writer's Close to say.
func (s *Stager) Close() error {
	if err := cmp.Or(s.transfers.close(), s.snapshots.close()); err != nil {
		return fmt.Errorf("gpu: close: %w", err)
	}
	return nil
}
