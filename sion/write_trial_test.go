package sion_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gosion/gosion/internal/disktest"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/ranktest"
	"github.com/gosion/gosion/sion"
	"github.com/gosion/gosion/sion/comm"
)

func skipUnlessSlowTests(t *testing.T) {
	if os.Getenv("GOSION_TEST_SLOW") == "" {
		t.Skip("slow; set GOSION_TEST_SLOW=1")
	}
}

const trialRanks = 4

type wayToWrite struct {
	name, driver string
	options      sion.Options
}

func wayNamed(name string) int {
	return slices.IndexFunc(waysToWrite, func(w wayToWrite) bool { return w.name == name })
}

var waysToWrite = []wayToWrite{
	{"plain", "background", sion.Options{}},
	{"two files, only collectives", "collectives", sion.Options{Files: 2}},
	{"collectors", "background", sion.Options{CollSize: 4}},
	{"collectors in two files", "background", sion.Options{CollSize: 2, Files: 2}},
	{"inline collectors", "inline", sion.Options{CollSize: 4}},
	{"inline collectors in two files", "inline", sion.Options{CollSize: 2, Files: 2}},
	{"merge", "background", sion.Options{CollSize: 2, Merge: true}},
	{"key-value", "inline", sion.Options{CollSize: 2, KeyValue: true}},
	{"buddies", "background", sion.Options{Files: 2, Buddies: 1}},
	{"buddies and collectors", "background", sion.Options{Files: 2, Buddies: 1, CollSize: 2}},
	{"inline buddies", "inline", sion.Options{Files: 3, Buddies: 1}},
}

// A trial is one rank's part in overwriting a container, in a directory of its own.
type trial struct {
	ctx      context.Context
	c        comm.Comm
	name     string
	options  sion.Options
	old      [][]byte
	oldFiles []string
}

// skipSyncs saves time where no power is cut.
func skipSyncs(op disktest.Op, do func() error) error {
	if op.Kind&(disktest.Sync|disktest.SyncDir) != 0 {
		return nil
	}
	return do()
}

var quickDisk = disktest.Intercept(fileio.System, skipSyncs)

// newTrial writes the old container.
func newTrial(ctx context.Context, c comm.Comm, dir string, way int) (tr trial, err error) {
	w := waysToWrite[way]
	tr = trial{ctx: fileio.WithDisk(ctx, quickDisk), c: drivers[w.driver](c), name: filepath.Join(dir, w.name, "data.sion"), options: w.options}
	tr.options.ChunkSize, tr.options.BlockSize = 2000, 512
	if err := cmp.Or(os.MkdirAll(filepath.Dir(tr.name), 0o700), tr.save(1)); err != nil {
		return tr, err
	}
	tr.old, err = streams(tr.name)
	tr.oldFiles = namesIn(filepath.Dir(tr.name))
	return tr, cmp.Or(err, c.Barrier(ctx))
}

// inEachTrial runs body once for each way to write, all in one job.
func inEachTrial(t *testing.T, body func(trial) error) {
	t.Helper()
	ranktest.Run(t, trialRanks, func(ctx context.Context, c comm.Comm, dir string) error {
		for way := range waysToWrite {
			tr, err := newTrial(ctx, c, dir, way)
			if err == nil {
				err = body(tr)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", waysToWrite[way].name, err)
			}
		}
		return nil
	})
}

// on returns the trial with one rank's disk intercepted.
func (tr trial) on(rank int, i disktest.Interceptor) trial {
	if tr.c.Rank() == rank {
		tr.ctx = fileio.WithDisk(tr.ctx, disktest.Intercept(quickDisk, i))
	}
	return tr
}

func (tr trial) write(w *sion.Writer, p []byte) error {
	if tr.options.KeyValue {
		return w.Collective(func() error { return w.WriteKey(7, p) })
	}
	_, err := w.CollectiveWrite(p)
	return err
}

// with leaves it to end to end the writer, and to report the errors of writing.
func (tr trial) with(version int, end func(*sion.Writer) error) error {
	w, err := sion.Create(tr.ctx, tr.c, tr.name, tr.options)
	if err != nil {
		return err
	}
	defer w.Abort()
	for i := range 2 {
		_ = tr.write(w, noise(version<<8|i<<4|tr.c.Rank(), 1500))
	}
	return end(w)
}

func (tr trial) save(version int) error { return tr.with(version, (*sion.Writer).Close) }

func sameTasks(a, b [][]byte) bool { return slices.EqualFunc(a, b, slices.Equal) }

// untouched checks that the directory is as it was. No rank goes on before all have looked.
func (tr trial) untouched() error {
	got, err := streams(tr.name)
	if files := namesIn(filepath.Dir(tr.name)); err == nil && (!sameTasks(got, tr.old) || !slices.Equal(files, tr.oldFiles)) {
		err = fmt.Errorf("the old container has changed, or has company: %q", files)
	}
	return cmp.Or(err, tr.c.Barrier(tr.ctx))
}

// failsWith passes if err matches kind and has the texts.
func failsWith(err, kind error, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(err), text) {
			return fmt.Errorf("%q is missing from the error <%w>", text, err)
		}
	}
	return wantError(err, kind)
}

// refused is failsWith for a trial that must have left the old container alone.
func (tr trial) refused(err, kind error, texts ...string) error {
	return cmp.Or(failsWith(err, kind, texts...), tr.untouched())
}
