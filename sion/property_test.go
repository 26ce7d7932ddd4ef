package sion_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/gosion/gosion/internal/seal"
	"github.com/gosion/gosion/sion"
	"github.com/gosion/gosion/sion/comm"
	"github.com/gosion/gosion/sion/container"
)

// Property tests are the same on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "20270104") }

// A scenario is a container, and the calls that write it.
type scenario struct {
	options    sion.Options
	chunkSizes []int64
	writes     [][]int
	driver     string
	collective bool
}

func drawScenario(t *rapid.T) scenario {
	tasks := rapid.IntRange(1, 9).Draw(t, "tasks")
	scale := rapid.SampledFrom([]int{3, 100, 5_000, 5_000, 70_000, 700_000, 3_000_000}).Draw(t, "scale")
	s := scenario{
		driver:     rapid.SampledFrom(slices.Sorted(maps.Keys(drivers))).Draw(t, "driver"),
		collective: rapid.Bool().Draw(t, "collective"),
		options: sion.Options{
			Files:     rapid.IntRange(0, tasks).Draw(t, "files"),
			BlockSize: rapid.SampledFrom([]int64{0, 1, 7, 512, 65536}).Draw(t, "block size"),
			CollSize:  rapid.SampledFrom([]int{0, sion.Auto, 2, 3, 100}).Draw(t, "group size"),
			NoSync:    rapid.Bool().Draw(t, "no sync"),
		},
	}
	if s.driver != "collectives" && rapid.Bool().Draw(t, "with buddies") {
		s.options.Buddies = rapid.IntRange(0, min(2, max(0, s.options.Files-1))).Draw(t, "buddies")
	}
	size := rapid.Custom(func(t *rapid.T) int {
		return int(rapid.Float64Range(0, 1).Draw(t, "part")*97*float64(scale)) % (scale + 1)
	})
	calls := rapid.IntRange(0, 5).Draw(t, "calls")
	for range tasks {
		s.chunkSizes = append(s.chunkSizes, int64(1+scale/500+size.Draw(t, "chunk size")))
		s.writes = append(s.writes, rapid.SliceOfN(size, calls, calls).Draw(t, "writes"))
	}
	return s
}

func (s scenario) data(task int) []byte {
	total := 0
	for _, n := range s.writes[task] {
		total += n
	}
	return noise(task, total)
}

func scratch(t *rapid.T) (name string) {
	dir, err := os.MkdirTemp("", "sion")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "data.sion")
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	defer func(window int64) { seal.Window = window }(seal.Window)
	rapid.Check(t, func(t *rapid.T) {
		s, name := drawScenario(t), scratch(t)
		seal.Window = rapid.SampledFrom([]int64{64, 1 << 20}).Draw(t, "checksums in a round")
		readSize := rapid.SampledFrom([]int{13, 1000, 20_000, 1_000_003, 20 << 20}).Draw(t, "read size")
		readers := sion.Options{CollSize: rapid.SampledFrom([]int{0, 2, 100}).Draw(t, "readers' group size")}
		goroutines(t, len(s.writes), func(ctx context.Context, c comm.Comm) error {
			c = drivers[s.driver](c)
			if err := s.write(ctx, c, name); err != nil {
				return err
			}
			return errors.Join(hasAllCopies(ctx, c, name, s.options.Buddies), s.read(ctx, c, name, readers, readSize))
		})
		if err := s.checkChunks(name); err != nil {
			t.Fatal(err)
		}
	})
}

func (s scenario) write(ctx context.Context, c comm.Comm, name string) error {
	o := s.options
	o.ChunkSize = s.chunkSizes[c.Rank()]
	w, err := sion.Create(ctx, c, name, o)
	if err != nil {
		return err
	}
	defer w.Abort()
	data := s.data(c.Rank())
	for i, n := range s.writes[c.Rank()] {
		write := w.Write
		if s.collective && i != 3 {
			write = w.CollectiveWrite
		}
		if _, err := write(data[:n]); err != nil {
			return err
		}
		clear(data[:n]) // the buffer is the caller's again
		if data = data[n:]; i == 1 {
			if err := w.Sync(); err != nil {
				return err
			}
		}
	}
	return w.Close()
}

func (s scenario) read(ctx context.Context, c comm.Comm, name string, o sion.Options, size int) error {
	r, err := sion.Open(ctx, c, name, o)
	if err != nil {
		return err
	}
	want := s.data(c.Rank())
	got, piece := make([]byte, 0, len(want)), make([]byte, min(size, len(want)+1))
	for calls := 0; err == nil; calls++ {
		read := r.Read
		if s.collective && calls < 50 {
			read = r.CollectiveRead
		}
		var n int
		n, err = read(piece)
		got = append(got, piece[:n]...)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		middle := make([]byte, len(want)/2)
		_, err = r.ReadAt(middle, int64(len(want)/3))
		err = errors.Join(err, same(middle, want[len(want)/3:][:len(middle)]))
	}
	return errors.Join(err, r.Close(), same(got, want))
}

// checkChunks reads from one process, and checks what SIONlib needs of the chunks.
func (s scenario) checkChunks(name string) error {
	all, err := streams(name)
	if err != nil {
		return err
	}
	c, err := container.Open(name)
	if err != nil {
		return err
	}
	defer c.Close()
	for number := range s.writes {
		task, err := c.Task(number)
		if err = errors.Join(err, same(all[number], s.data(number))); err != nil {
			return err
		}
		var offset int64
		for _, n := range s.writes[number] {
			block, within := task.Position(offset)
			if offset += int64(n); int64(n) <= task.ChunkSize && within+int64(n) > task.ChunkLength(block) {
				return fmt.Errorf("task %d: a record of %d bytes is split between chunks of %d", number, n, task.ChunkSize)
			}
		}
		if task.Blocks() > 1 && len(slices.Compact(append([]int64{0}, task.ChunkEnds...))) <= task.Blocks() {
			return fmt.Errorf("task %d has an empty chunk: %v", number, task.ChunkEnds)
		}
	}
	return nil
}

func TestAnyRanksReadWhatAnyOthersWrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, name := drawScenario(t), scratch(t)
		tasks := len(s.writes)
		writers, readers := rapid.IntRange(1, 6).Draw(t, "writers"), rapid.IntRange(1, 12).Draw(t, "readers")
		owners := rapid.SliceOfN(rapid.IntRange(0, writers-1), tasks, tasks).Draw(t, "owners")
		goroutines(t, writers, func(ctx context.Context, c comm.Comm) error {
			return errors.Join(s.writeMapped(ctx, drivers[s.driver](c), name, owners), hasAllCopies(ctx, c, name, s.options.Buddies))
		})

		lists := make([][]int, readers)
		if rapid.Bool().Draw(t, "with lists") {
			lists = rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, tasks-1), 0, 5), readers, readers).Draw(t, "lists")
		}
		read := make([][]int, readers)
		goroutines(t, readers, func(ctx context.Context, c comm.Comm) error {
			r, err := sion.OpenMapped(ctx, drivers[s.driver](c), name, lists[c.Rank()], s.options)
			if err != nil {
				return err
			}
			read[c.Rank()] = r.Tasks()
			return errors.Join(s.each(r.Tasks(), r.Collective, func(number int) error {
				task, err := r.Task(number)
				if err != nil {
					return err
				}
				got, err := io.ReadAll(task)
				return errors.Join(err, same(got, s.data(number)))
			}), r.Close())
		})
		dealt := !slices.ContainsFunc(lists, func(l []int) bool { return l != nil })
		for rank, list := range lists {
			if n := len(read[rank]); dealt && (n < tasks/readers || n > tasks/readers+1) || !dealt && !slices.Equal(read[rank], slices.Compact(slices.Sorted(slices.Values(list)))) {
				t.Fatalf("rank %d got the tasks %v", rank, read[rank])
			}
		}
		if all := slices.Concat(read...); dealt && (len(slices.Compact(all)) != tasks || !slices.IsSorted(all)) {
			t.Fatalf("the tasks were dealt as %v", read)
		}
	})
}

// each uses the tasks in one collective call, or from a goroutine for each.
func (s scenario) each(tasks []int, collective func(func() error) error, use func(task int) error) error {
	if s.collective {
		return collective(func() (err error) {
			for _, task := range tasks {
				err = errors.Join(err, use(task))
			}
			return err
		})
	}
	var group errgroup.Group
	for _, task := range tasks {
		group.Go(func() error { return use(task) })
	}
	return group.Wait()
}

func (s scenario) writeMapped(ctx context.Context, c comm.Comm, name string, owners []int) error {
	var tasks []sion.Task
	var numbers []int
	for number, owner := range slices.Backward(owners) {
		if owner == c.Rank() {
			tasks, numbers = append(tasks, sion.Task{Number: number, ChunkSize: s.chunkSizes[number]}), append(numbers, number)
		}
	}
	w, err := sion.CreateMapped(ctx, c, name, tasks, s.options)
	if err != nil {
		return err
	}
	defer w.Abort()
	return errors.Join(s.each(numbers, w.Collective, func(number int) error {
		task, err := w.Task(number)
		for data, i := s.data(number), 0; i < len(s.writes[number]) && err == nil; i++ {
			_, err = task.Write(data[:s.writes[number][i]])
			data = data[s.writes[number][i]:]
		}
		return err
	}), w.Close())
}
