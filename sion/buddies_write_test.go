package sion_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gosion/gosion/internal/disktest"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/ranktest"
	"github.com/gosion/gosion/sion"
	"github.com/gosion/gosion/sion/comm"
)

func TestCopiesCostAtMostOneReadOfTheirFile(t *testing.T) {
	ranktest.Run(t, 4, func(ctx context.Context, c comm.Comm, dir string) error {
		for _, want := range []struct {
			driver string
			reads  int64
		}{{"background", 0}, {"inline", 1}} {
			f := newFleet(ctx, drivers[want.driver](c), filepath.Join(dir, want.driver), 4, sion.Options{Buddies: 3})
			disk := new(watchedDisk)
			f.size, f.options.ChunkSize = 5<<20, 3<<20
			f.wrap = func(d fileio.Disk) fileio.Disk { disk.Disk = d; return disk }
			readsLittle := func() error {
				if read := disk.read.Load(); read/int64(f.size) != want.reads || read%int64(f.size) > 64<<10 {
					return fmt.Errorf("%s: read %d bytes to copy %d", want.driver, read, f.size)
				}
				return nil
			}
			if err := inOrder(f.save, readsLittle, f.has(3, false), f.lose(0b1011), f.read); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestARankKeepsMoreCopiesThanItWritesAtOnce(t *testing.T) {
	const nodes = 7
	ranktest.Run(t, nodes, func(ctx context.Context, c comm.Comm, dir string) error {
		for _, driver := range []string{"background", "inline"} {
			f := newFleet(ctx, drivers[driver](c), filepath.Join(dir, driver), nodes, sion.Options{Buddies: nodes - 1})
			if err := inOrder(f.save, f.has(nodes-1, false), f.lose(0b1111011), f.read, f.rebuild); err != nil {
				return fmt.Errorf("%s: %w", driver, err)
			}
		}
		return nil
	})
}

func TestCopiesFollowAResize(t *testing.T) {
	ranktest.Run(t, 4, func(ctx context.Context, c comm.Comm, dir string) error {
		name, data := filepath.Join(dir, "data.sion"), noise(c.Rank(), 9000)
		w, err := sion.Create(ctx, c, name, sion.Options{Files: 2, Buddies: 1, BlockSize: 64, NoSync: true})
		if err != nil {
			return err
		}
		defer w.Abort()
		write := func(p []byte) error { _, err := w.Write(p); return err }
		err = errors.Join(w.Resize(1000), write(data[:5000]), wantError(w.Resize(2000), sion.ErrInvalid), write(data[5000:]), w.Close())
		return errors.Join(err, hasAllCopies(ctx, c, name, 1), expect(ctx, c, name, sion.Options{}, data))
	})
}

// manyWriters is more than a keeper serves.
const manyWriters = 520

func TestKeepersOfManyWritersCopyFinishedFiles(t *testing.T) {
	name, disk := tempName(t), &watchedDisk{Disk: quickDisk}
	goroutines(t, 2*manyWriters, func(ctx context.Context, c comm.Comm) error {
		o := sion.Options{Files: 2, Buddies: 1, ChunkSize: 1000, BlockSize: 1000}
		return cmp.Or(save(fileio.WithDisk(ctx, disk), c, name, o, noise(c.Rank(), 1000)), hasAllCopies(ctx, c, name, 1))
	})
	if read := disk.read.Load(); read < 2*manyWriters*1000 {
		t.Errorf("only %d bytes were read back", read)
	}
}

func TestCancellingALongWriteSparesTheCommunicator(t *testing.T) {
	slow := disktest.Intercept(quickDisk, func(op disktest.Op, do func() error) error {
		if op.Kind == disktest.Write {
			time.Sleep(300 * time.Millisecond)
		}
		return do()
	})
	for _, o := range []sion.Options{{Files: 2, Buddies: 1}, {CollSize: 2}} {
		name, data := tempName(t), make([]byte, 100<<20)
		synctest.Test(t, func(t *testing.T) {
			goroutines(t, 2, func(job context.Context, c comm.Comm) error {
				ctx, cancel := context.WithCancel(job)
				defer cancel()
				if c.Rank() == 0 {
					ctx = fileio.WithDisk(ctx, slow)
				}
				w, err := sion.Create(ctx, c, name, o)
				if err != nil {
					return err
				}
				time.AfterFunc(100*time.Millisecond, cancel)
				if c.Rank() == 1 {
					_, _ = w.Write(data)
				}
				return cmp.Or(wantError(w.Close(), context.Canceled), c.Barrier(job))
			})
		})
	}
}

func TestNoFileIsReadForALostCommunicator(t *testing.T) {
	name, data := tempName(t), make([]byte, 100<<20)
	var reads atomic.Int64
	_ = comm.Run(t.Context(), 2, func(ctx context.Context, c comm.Comm) error {
		ctx = fileio.WithDisk(context.WithoutCancel(ctx), disktest.Intercept(quickDisk, func(op disktest.Op, do func() error) error {
			if c.Rank() == 0 && op.Kind == disktest.Read && reads.Add(1) == 12 {
				c.Fail(errCoffee)
			}
			return do()
		}))
		if err := wantError(save(ctx, c.SingleThreaded(), name, sion.Options{Files: 2, Buddies: 1}, data), errCoffee); err != nil {
			t.Error(err)
		}
		return nil
	})
	if reads.Load() > 20 {
		t.Errorf("%d reads followed the loss", reads.Load()-12)
	}
}

func hasAllCopies(ctx context.Context, c comm.Comm, name string, buddies int) error {
	report, err := sion.Verify(ctx, c, name, sion.Options{})
	if err == nil && (report.Redundancy != buddies || len(report.Damage) > 0) {
		err = fmt.Errorf("the report is %+v, want a redundancy of %d", report, buddies)
	}
	return err
}
