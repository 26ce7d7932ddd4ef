package sion_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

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

func hasAllCopies(ctx context.Context, c comm.Comm, name string, buddies int) error {
	report, err := sion.Verify(ctx, c, name, sion.Options{})
	if err == nil && (report.Redundancy != buddies || len(report.Damage) > 0) {
		err = fmt.Errorf("the report is %+v, want a redundancy of %d", report, buddies)
	}
	return err
}
