package fileio

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gosion/gosion/internal/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryPolicyGivesTheSameBytes(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for _, policy := range []Policy{{}, {Direct: true}, {NoDirect: true}, {NoSync: true}} {
		path := filepath.Join(t.TempDir(), "file")
		f, err := Create(System, path, 0, policy)
		check(t, err)
		w := NewWriter(f, 0)
		var want []byte
		var spans []Span
		for i := range 24 {
			s := Span{int64(len(want) + i%3*random.IntN(9000)), 1 + random.Int64N(BufferSize>>(i%4))}
			b := NewBatch([]Span{s})
			_, _ = source.Read(b.Data)
			want, spans = append(append(want, make([]byte, int(s.Offset)-len(want))...), b.Data...), append(spans, s)
			w.Expect(b.Spans[:i%2])
			check(t, w.Put(b))
		}
		check(t, errors.Join(w.Wait(), f.Sync(), f.Close()))

		f, err = Open(System, path, policy)
		check(t, err)
		for _, s := range spans {
			for _, b := range []Batch{NewBatch([]Span{s}), {Data: make([]byte, s.Length)}} {
				var seen []byte
				check(t, f.ReadSpans(b.Data, []Span{s}, func(p []byte) { seen = append(seen, p...) }))
				if !bytes.Equal(b.Data, want[s.Offset:][:s.Length]) || !bytes.Equal(seen, b.Data) {
					t.Fatalf("%+v: %+v reads differently", policy, s)
				}
				b.Buffer.Release()
			}
		}
		if err := f.ReadSpans(make([]byte, LargeSpan), []Span{{int64(len(want) - 5000), LargeSpan}}, Unseen); !errors.Is(err, fault.ErrIncomplete) {
			t.Errorf("%+v: a read past the end gives %v", policy, err)
		}
		check(t, f.Close())
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%+v: the file has other bytes", policy)
		}
	}
}

type countedHandle struct {
	Handle
	writes *atomic.Int64
}

func (h countedHandle) WriteAt(p []byte, offset int64) (int, error) {
	h.writes.Add(1)
	return h.Handle.WriteAt(p, offset)
}

func TestSmallNeighboursShareAWrite(t *testing.T) {
	const batches, size, gapEvery = 30_000, 100, 1000
	path := filepath.Join(t.TempDir(), "file")
	f, err := Create(System, path, 0, Policy{})
	check(t, err)
	defer f.Close()
	var writes atomic.Int64
	f.plain = countedHandle{f.plain, &writes}
	w, data, source := NewWriter(f, 0), make([]byte, size), rand.NewChaCha8([32]byte{})
	var want []byte
	for i := range batches {
		if i%gapEvery == 0 {
			want = append(want, 0)
		}
		_, _ = source.Read(data)
		check(t, w.Put(Batch{Data: data, Spans: []Span{{int64(len(want)), size}}}))
		want = append(want, data...)
	}
	check(t, w.Wait())
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want) || writes.Load() > 2*batches/gapEvery {
		t.Errorf("%d writes, and the bytes are right: %v", writes.Load(), bytes.Equal(got, want))
	}
}

func TestAHoleStaysAHole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	f, err := Create(System, path, 0, Policy{})
	check(t, err)
	w, b := NewWriter(f, 0), NewBatch([]Span{{1 << 30, BufferSize}})
	w.Expect(b.Spans)
	check(t, errors.Join(w.Put(b), w.Wait(), f.Close()))
	stat, err := os.Stat(path)
	check(t, err)
	if used := stat.Sys().(*syscall.Stat_t).Blocks * 512; used > 2*BufferSize {
		t.Errorf("%d bytes take %d on the disk", BufferSize, used)
	}
}

func TestFilesOutnumberDescriptors(t *testing.T) {
	defer func(limit int) { maxAttached = limit }(maxAttached)
	maxAttached = 2
	dir, files := t.TempDir(), make([]*File, 6)
	path := func(i int) string { return filepath.Join(dir, fmt.Sprint(i)) }
	for i := range files {
		check(t, os.WriteFile(path(i), []byte{byte(i)}, 0o666))
		f, err := Open(System, path(i), Policy{})
		check(t, err)
		defer f.Close()
		files[i] = f
	}
	check(t, os.WriteFile(path(0), []byte("another"), 0o666))
	for i, f := range files {
		p := []byte{255}
		if _, err := f.ReadAt(p, 0); i == 0 && !errors.Is(err, ErrReplaced) || i > 0 && (err != nil || p[0] != byte(i)) {
			t.Errorf("file %d gives %v, %v", i, p, err)
		}
		if n := attached.files.Len(); n > maxAttached {
			t.Fatalf("%d files hold descriptors", n)
		}
	}
}

func TestBatchesCoverTheirSpansAndFitABuffer(t *testing.T) {
	spans := []Span{{100, 5}, {105, 7}, {300, 3*BufferSize + 1}, {1 << 30, 1}, {2 << 30, 1}, {3 << 30, 1}, {4 << 30, BufferSize}}
	var joined, want []Span
	for batch := range Batches(slices.Values(spans), 0, 2) {
		if len(batch) > 2 || int64(Lead(batch[0].Offset))+Total(batch) > BufferSize {
			t.Errorf("%v is too much for one batch", batch)
		}
		for _, s := range batch {
			joined = AppendSpan(joined, s)
		}
	}
	for _, s := range spans {
		want = AppendSpan(want, s)
	}
	if !slices.Equal(joined, want) {
		t.Errorf("got %v, want %v", joined, want)
	}
}

func TestPolicyFromTheEnvironment(t *testing.T) {
	for value, want := range map[string]Policy{"": {}, " 1 ": {Direct: true}, "OFF": {NoDirect: true}} {
		if got, err := PolicyFrom(func(string) string { return value }); got != want || err != nil {
			t.Errorf("SION_DIRECT=%q gives %+v, %v", value, got, err)
		}
	}
	if _, err := PolicyFrom(func(string) string { return "maybe" }); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("a typo gives %v", err)
	}
}

type fullHandle struct {
	Handle
	size int64
}

func (h fullHandle) WriteAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > h.size {
		return 0, syscall.ENOSPC
	}
	return h.Handle.WriteAt(p, offset)
}

func TestWaitLeavesNoGatheredWriteBehind(t *testing.T) {
	const writers, batches, size = 4, 200, 1000
	want := make([]byte, writers*batches*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	for room, failure := range map[int]error{len(want): nil, len(want) - 1: syscall.ENOSPC, len(want) / 2: syscall.ENOSPC} {
		path := filepath.Join(t.TempDir(), "file")
		f, err := Create(System, path, 0, Policy{})
		check(t, err)
		f.plain = fullHandle{f.plain, int64(room)}
		w := NewWriter(f, 0)
		var all sync.WaitGroup
		for writer := range writers {
			all.Go(func() {
				start, end := writer*batches*size, (writer+1)*batches*size
				for at := start; at < end; at += size {
					_ = w.Put(Batch{Data: want[at:][:size], Spans: []Span{{int64(at), size}}})
				}
				if w.Wait() != nil {
					return
				}
				if got, _ := os.ReadFile(path); len(got) < end || !bytes.Equal(got[start:end], want[start:end]) {
					t.Errorf("with room for %d bytes, Wait succeeded before those from %d were in the file", room, start)
				}
			})
		}
		all.Wait()
		if err := w.Wait(); !errors.Is(err, failure) {
			t.Errorf("with room for %d bytes, Wait gives %v", room, err)
		}
		check(t, f.Close())
	}
}
