package gpu_test

import (
	"bytes"
	"errors"
	"io"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/gosion/gosion/gpu"
	"github.com/gosion/gosion/gpu/cuda"
	"github.com/gosion/gosion/internal/cudatest"
)

func TestTheStandInIsStrict(t *testing.T) {
	cudatest.UseStandIn(t)
	c := cudatest.Context(t, 0)
	m, pinned := cudatest.Alloc(t, c, gpu.Device, []byte{1}), cudatest.Alloc(t, c, gpu.Pinned, []byte{2})
	must(t, c.StartCopy(pinned.Address, m.Address, 1, 0))
	before := pinned.Get()[0]
	must(t, c.Wait())
	if after := pinned.Get()[0]; before != 2 || after != 1 {
		t.Errorf("the byte was %d before the wait and %d after", before, after)
	}
	if _, err := cuda.ContextOf(cuda.LegacyStream); !says(err, "CUDA_ERROR_INVALID_CONTEXT") {
		t.Errorf("without a context: %v", err)
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	t.Errorf("the host read %d from the device", *(*byte)(unsafe.Add(nil, m.Address)))
}

func TestTheDriverIsSeenButNeverLoadedOrInitialised(t *testing.T) {
	if cudatest.Real() {
		t.Skip("needs the stand-in driver")
	}
	if !cudatest.InFreshProcess(t, "LD_LIBRARY_PATH="+cudatest.Build(t)) {
		return
	}
	s, data := newStager(t, smallPieces), cudatest.Pattern(1, 3*piece)
	m := cudatest.Alloc(t, nil, gpu.Ordinary, data)
	useOrdinaryMemory := func() {
		if kind, err := gpu.Classify(m.Address); kind != gpu.Ordinary || err != nil {
			t.Errorf("classified as %v, %v", kind, err)
		}
		for _, tr := range transfers {
			tr.verify(t, s, m, data)
		}
	}
	useOrdinaryMemory()
	for _, v := range []gpu.View{s.View(0x2000, 1), s.View(m.Address, 1).After(0x1000)} {
		if _, err := v.WriteTo(io.Discard); !errors.Is(err, gpu.ErrNoDriver) {
			t.Errorf("without a driver: %v", err)
		}
	}
	if gpu.DriverLoaded() {
		t.Fatal("the driver was loaded")
	}
	cudatest.UseStandIn(t)
	useOrdinaryMemory()
	if !gpu.DriverLoaded() || cudatest.Count("cuInit") != 0 {
		t.Errorf("loaded: %v; cuInit was called %d times", gpu.DriverLoaded(), cudatest.Count("cuInit"))
	}
}

func TestCopiesOverlapTheIOInAFewReusedBuffers(t *testing.T) {
	cudatest.UseStandIn(t)
	const pieces = 50
	c, data := cudatest.Context(t, 0), cudatest.Pattern(1, pieces*piece)
	s, m := newStager(t, smallPieces), cudatest.Alloc(t, c, gpu.Device, data)
	v, pins := s.View(m.Address, m.Length), cudatest.Count("cuMemHostRegister_v2")

	overlapped := 0
	note := func() {
		if cudatest.Count("queued") > 0 {
			overlapped++
		}
	}
	must(t, errorOf(v.WriteTo(writerFunc(func(p []byte) (int, error) { note(); return len(p), nil }))))
	must(t, errorOf(v.Fill(io.TeeReader(bytes.NewReader(data), writerFunc(func(p []byte) (int, error) { note(); return len(p), nil })))))

	if want := 2 * (pieces - 1); overlapped != want {
		t.Errorf("%d reads and writes overlapped a copy, want %d", overlapped, want)
	}
	if pins = cudatest.Count("cuMemHostRegister_v2") - pins; pins != 4 || cudatest.Count("unpinned") != 0 {
		t.Errorf("%d buffers were pinned; %d copies used others", pins, cudatest.Count("unpinned"))
	}
}

func TestNamingAStreamLeavesOthersRunning(t *testing.T) {
	cudatest.UseStandIn(t)
	c := cudatest.Context(t, 0)
	s, m := newStager(t, smallPieces), cudatest.Alloc(t, c, gpu.Device, []byte{1, 2})
	named, err := c.NewStream()
	must(t, err)
	must(t, c.StartSet(m.Address+1, 9, 1, 0))
	must(t, errorOf(s.View(m.Address, 1).After(uintptr(named)).WriteTo(io.Discard)))
	if cudatest.Count("queued") != 1 {
		t.Error("the transfer waited for another stream")
	}
	must(t, c.DestroyStream(named))
}

func TestWorkOfTheCallersDeviceFinishesToo(t *testing.T) {
	cudatest.UseStandIn(t)
	owner, peer := cudatest.Context(t, 0), cudatest.Context(t, 1)
	s, m := newStager(t, smallPieces), cudatest.Alloc(t, owner, gpu.Managed, []byte{1})
	must(t, peer.StartSet(m.Address, 9, 1, 0))
	var out bytes.Buffer
	must(t, peer.Do(func() error { return errorOf(s.View(m.Address, 1).WriteTo(&out)) }))
	requireBytes(t, "written", out.Bytes(), []byte{9})
}

func TestADestroyedContextOnTheThreadIsNoObstacle(t *testing.T) {
	cudatest.UseStandIn(t)
	c := cudatest.Context(t, 0)
	s, m := newStager(t, smallPieces), cudatest.Alloc(t, c, gpu.Device, []byte{1})
	stale, release, err := cuda.Retain(1)
	must(t, err)
	must(t, stale.Do(func() error {
		must(t, release())
		transfers[0].verify(t, s, m, []byte{7})
		return nil
	}))
}

func TestAViewMayNotReachMemoryThatIsOnlyReserved(t *testing.T) {
	cudatest.UseStandIn(t)
	const mapping = 2 << 20
	c, data := cudatest.Context(t, 0), cudatest.Pattern(1, 2*mapping)
	s, m := newStager(t, smallPieces), cudatest.Alloc(t, c, gpu.Device, make([]byte, 5*mapping))
	cudatest.Unmap(m.Address+2*mapping, mapping)
	m.Length = 2 * mapping
	for _, tr := range transfers {
		tr.verify(t, s, m, data)
		for _, v := range []gpu.View{s.View(m.Address+1, 2*mapping), s.View(m.Address+2*mapping-1, 2), s.View(m.Address+5, 4*mapping)} {
			k := taskWith(data)
			if err := tr.run(v, k); !says(err, "no memory is mapped at byte") || k.Close() == nil {
				t.Errorf("%s: got %v, and from Close %v", tr.name, err, k.Close())
			}
		}
	}
}

func TestEveryDriverFailureIsNamedAndLeaksNothing(t *testing.T) {
	cudatest.UseStandIn(t)
	c, data := cudatest.Context(t, 0), cudatest.Pattern(1, 9*piece+1)
	m := cudatest.AllocPooled(t, c, data) // which takes the most calls
	for _, tr := range transfers {
		for _, call := range []string{"*", "work"} {
			step := 0
			for failAtStep(t, tr, m, data, call, step) {
				step++
			}
			if step < 10 {
				t.Errorf("%s has only %d steps of %q", tr.name, step, call)
			}
		}
	}
}

// failAtStep reports whether the transfer got as far as the step.
func failAtStep(t *testing.T, tr transfer, m *cudatest.Memory, data []byte, call string, step int) bool {
	s, err := gpu.NewStager(smallPieces)
	must(t, err)
	k, _ := tr.prepare(m, data)
	handles := cudatest.Count("handles")

	endFault := cudatest.Fail(call, step)
	err = tr.run(s.View(m.Address, m.Length), k)
	closeErr := k.Close()
	struck := endFault()

	failure, ok := errors.AsType[*gpu.DriverError](err)
	if struck && (!ok || failure.Name != cudatest.ECCErrorName || !errors.Is(closeErr, failure)) {
		t.Fatalf("%s, step %d of %q: got %v, and from Close %v", tr.name, step, call, err, closeErr)
	}
	// A handle is lost only if its context cannot be made current to destroy it.
	if leaked := cudatest.Count("handles") - handles; leaked != 0 && (!ok || leaked > 1 || failure.Call != "cuCtxPushCurrent") {
		t.Fatalf("%s, step %d of %q: %d handles leaked after %v", tr.name, step, call, leaked, err)
	}
	tr.verify(t, s, m, data)
	must(t, s.Close())
	if cudatest.Count("registered") != 0 || cudatest.Count("queued") != 0 {
		t.Fatalf("%s, step %d of %q: pinned memory or copies are left", tr.name, step, call)
	}
	return struck
}

func TestBuffersOfUnfinishedCopiesAreNotReused(t *testing.T) {
	cudatest.UseStandIn(t)
	c, data := cudatest.Context(t, 0), cudatest.Pattern(1, 9*piece)
	s := newStager(t, smallPieces)
	abandoned, m := cudatest.Alloc(t, c, gpu.Device, make([]byte, 9*piece)), cudatest.Alloc(t, c, gpu.Device, data)

	defer cudatest.Fail("cuStreamSynchronize", 0)()
	if _, err := s.View(abandoned.Address, abandoned.Length).WriteTo(&task{beforeWrite: func() error { return io.ErrClosedPipe }}); err == nil {
		t.Fatal("the write did not fail")
	}
	// The abandoned copies run while the next transfer is writing.
	k := &task{beforeWrite: c.Wait}
	must(t, errorOf(s.View(m.Address, m.Length).After(uintptr(cuda.LegacyStream)).WriteTo(k)))
	requireBytes(t, "written", k.Bytes(), data)
}

func TestCloseReportsAFailureToUnpin(t *testing.T) {
	cudatest.UseStandIn(t)
	c := cudatest.Context(t, 0)
	s, m := newStager(t, smallPieces), cudatest.Alloc(t, c, gpu.Device, []byte{1})
	transfers[0].verify(t, s, m, []byte{2})
	defer cudatest.Fail("cuMemHostUnregister", 0)()
	if err := s.Close(); !says(err, "cuMemHostUnregister: "+cudatest.ECCErrorName) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkDriverLoaded(b *testing.B) {
	for b.Loop() {
		gpu.DriverLoaded()
	}
}
