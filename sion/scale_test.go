package sion_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/gosion/gosion/sion"
	"github.com/gosion/gosion/sion/comm"
	"github.com/gosion/gosion/sion/keyval"
)

// reportPeak means something only for the first benchmark of a process, or a larger one.
func reportPeak(b *testing.B) {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err == nil && runtime.GOOS == "linux" {
		b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
	}
}

func BenchmarkGoroutineTasks(b *testing.B) {
	for _, tasks := range []int{8192, 65536} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			name, o := filepath.Join(b.TempDir(), "data.sion"), sion.Options{ChunkSize: 1024, CollSize: sion.Auto}
			for b.Loop() {
				goroutines(b, tasks, func(ctx context.Context, c comm.Comm) error {
					data := noise(c.Rank(), 1024)
					return errors.Join(save(ctx, c, name, o, data), expect(ctx, c, name, o, data))
				})
			}
			reportPeak(b)
		})
	}
}

func BenchmarkSerialTasks(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			name, data, tasks := filepath.Join(b.TempDir(), "data.sion"), noise(0, 100), make([]sion.Task, count)
			for i := range tasks {
				tasks[i].Number = i
			}
			for b.Loop() {
				w, err := sion.CreateSerial(b.Context(), name, tasks, sion.Options{ChunkSize: 100, BlockSize: 1})
				for i := 0; i < count && err == nil; i++ {
					task, _ := w.Task(i)
					_, err = task.Write(data)
				}
				if err != nil || w.Close() != nil {
					b.Fatal(err, w.Close())
				}
			}
			reportPeak(b)
		})
	}
}

// BenchmarkStream shows that memory does not follow the data.
func BenchmarkStream(b *testing.B) {
	b.Run("collectors", func(b *testing.B) { benchmarkStream(b, 2, sion.Options{CollSize: 2}) })
	b.Run("buddies", func(b *testing.B) { benchmarkStream(b, 4, sion.Options{Files: 4, Buddies: 3}) })
}

func benchmarkStream(b *testing.B, ranks int, o sion.Options) {
	for _, mebibytes := range []int{256, 2560} {
		b.Run(fmt.Sprint(mebibytes, "MiB"), func(b *testing.B) {
			name, data := filepath.Join(b.TempDir(), "data.sion"), noise(0, 1<<20)
			b.SetBytes(int64(ranks*mebibytes) << 20)
			for b.Loop() {
				goroutines(b, ranks, func(ctx context.Context, c comm.Comm) error {
					w, err := sion.Create(ctx, c, name, o)
					for i := 0; i < mebibytes && err == nil; i++ {
						_, err = w.Write(data)
					}
					if err != nil || w.Close() != nil {
						return errors.Join(err, w.Close())
					}
					r, err := sion.Open(ctx, c, name, o)
					if err != nil {
						return err
					}
					_, err = io.Copy(io.Discard, r)
					return errors.Join(err, r.Close())
				})
			}
			reportPeak(b)
		})
	}
}

func BenchmarkKeys(b *testing.B) {
	for _, keys := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			name, value := filepath.Join(b.TempDir(), "data.sion"), noise(0, 48)
			for b.Loop() {
				goroutines(b, 1, func(ctx context.Context, c comm.Comm) error {
					w, err := sion.Create(ctx, c, name, sion.Options{KeyValue: true})
					for key := 0; key < keys && err == nil; key++ {
						err = w.WriteKey(uint64(key), value)
					}
					if err != nil || w.Close() != nil {
						return errors.Join(err, w.Close())
					}
					r, err := sion.Open(ctx, c, name, sion.Options{})
					if err != nil {
						return err
					}
					return errors.Join(readAllKeys(r, value), r.Close())
				})
			}
		})
	}
}

func BenchmarkSyncs(b *testing.B) {
	for _, syncs := range []int{100, 1000} {
		b.Run(fmt.Sprint(syncs), func(b *testing.B) {
			name, data := filepath.Join(b.TempDir(), "data.sion"), noise(0, 1<<20)
			for b.Loop() {
				goroutines(b, 2, func(ctx context.Context, c comm.Comm) error {
					w, err := sion.Create(ctx, c, name, sion.Options{})
					for i := 0; i < syncs && err == nil; i++ {
						_, err = w.Write(data)
						err = errors.Join(err, w.Sync())
					}
					if err != nil {
						return err
					}
					return w.Close()
				})
			}
		})
	}
}

func BenchmarkReadAt(b *testing.B) {
	const size, piece = 256 << 20, 4096
	name := filepath.Join(b.TempDir(), "data.sion")
	goroutines(b, 1, func(ctx context.Context, c comm.Comm) error {
		return save(ctx, c, name, sion.Options{NoSync: true}, noise(0, size))
	})
	r, err := sion.Open(b.Context(), comm.Self(), name, sion.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	for p, offset := make([]byte, piece), int64(0); b.Loop(); offset = (offset + 100_000_007) % (size - piece) {
		if _, err := r.ReadAt(p, offset); err != nil {
			b.Fatal(err)
		}
	}
}

// A counter is a transport for one handle at a time, which counts what passes through a rank.
type counter struct {
	comm.Comm
	messages, bytes, sends int
}

func (c *counter) Send(ctx context.Context, to int, _ uint64, parts [][]byte) error {
	c.messages, c.sends, c.bytes = c.messages+1, c.sends+1, c.bytes+len(slices.Concat(parts...))
	return c.Comm.Send(ctx, to, 0, parts...)
}

func (c *counter) Recv(ctx context.Context, from int, _ uint64, _ []byte) ([]byte, int, error) {
	data, sender, err := c.Comm.Recv(ctx, from, 0)
	c.messages, c.bytes = c.messages+1, c.bytes+len(data)
	return data, sender, err
}

func (c *counter) Fail(f *comm.Failure) { c.Comm.Fail(f) }
func (c *counter) Discard(uint64)       {}
func (c *counter) Err() error           { return nil }

type traffic struct{ rounds, messages, bytes int }

// busiest returns the most that any rank sends and receives to write a container and to read it.
func busiest(t tester, name string, tasks int) (write, read traffic) {
	counts := make([][2]counter, tasks)
	goroutines(t, tasks, func(ctx context.Context, c comm.Comm) error {
		own, data := &counts[c.Rank()], []byte{1}
		own[0].Comm, own[1].Comm = c, c
		o := sion.Options{ChunkSize: 1, BlockSize: 1, Files: max(1, tasks/4096), NoSync: true}
		return errors.Join(save(ctx, comm.New(&own[0]), name, o, data), expect(ctx, comm.New(&own[1]), name, o, data))
	})
	var most [2]traffic
	for phase := range most {
		most[phase].rounds = counts[tasks-1][phase].sends // a leaf sends once in each
		for _, c := range counts {
			most[phase].messages, most[phase].bytes = max(most[phase].messages, c[phase].messages), max(most[phase].bytes, c[phase].bytes)
		}
	}
	return most[0], most[1]
}

func BenchmarkTraffic(b *testing.B) {
	for _, tasks := range []int{1024, 16384, 262144} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			for b.Loop() {
				write, read := busiest(b, filepath.Join(b.TempDir(), "data.sion"), tasks)
				for phase, t := range map[string]traffic{"write": write, "read": read} {
					b.ReportMetric(float64(t.rounds), phase+"-rounds")
					b.ReportMetric(float64(t.messages), phase+"-messages")
					b.ReportMetric(float64(t.bytes), phase+"-bytes")
				}
			}
		})
	}
}

func TestMessagesAtTheBusiestRankDoNotGrowWithTheJob(t *testing.T) {
	fewWrite, fewRead := busiest(t, tempName(t), 300)
	manyWrite, manyRead := busiest(t, tempName(t), 3000)
	for _, pair := range [][2]traffic{{fewWrite, manyWrite}, {fewRead, manyRead}} {
		if few, many := pair[0], pair[1]; few.rounds == 0 || many.rounds > few.rounds || many.messages > few.messages*11/10 || many.bytes > 12*few.bytes {
			t.Errorf("300 ranks: %+v; 3000 ranks: %+v", few, many)
		}
	}
}

func readAllKeys(r *sion.Reader, want []byte) error {
	index, err := keyval.NewIndex(r)
	if err != nil {
		return err
	}
	got := make([]byte, len(want))
	for _, key := range index.Keys() {
		values, _ := index.Values(key)
		if _, err := io.ReadFull(values, got); err != nil {
			return err
		}
	}
	return same(got, want)
}
