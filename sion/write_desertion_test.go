package sion_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gosion/gosion/internal/disktest"
	"github.com/gosion/gosion/internal/ranktest"
	"github.com/gosion/gosion/sion"
	"github.com/gosion/gosion/sion/comm"
)

// A desertion is what rank 1 does in place of Close, and what the others do meanwhile.
type desertion struct {
	deserter, others func(trial, *sion.Writer) error
	cause            string // in the job's error
}

var (
	errCoffee = errors.New("out of coffee")

	failAndAbort  = func(_ trial, w *sion.Writer) error { defer w.Abort(); return errCoffee }
	panicAndAbort = func(_ trial, w *sion.Writer) error { defer w.Abort(); panic(errCoffee) }
	walkAway      = func(trial, *sion.Writer) error { return nil }

	goOnToClose   = func(_ trial, w *sion.Writer) error { return w.Close() }
	goOnToBarrier = func(tr trial, _ *sion.Writer) error { return tr.c.Barrier(tr.ctx) }
	goOnWriting   = func(tr trial, w *sion.Writer) error { return cmp.Or(tr.write(w, make([]byte, 1<<20)), w.Sync()) }
)

var quickDesertions = map[string]desertion{
	"error, Close":   {failAndAbort, goOnToClose, "rank 1"},
	"panic, writing": {panicAndAbort, goOnWriting, "rank 1"},
	"return, Close":  {walkAway, goOnToClose, "rank 1"},
	"return, Sync":   {walkAway, goOnWriting, "rank 1"},
}

// These last as long as Abort waits.
var slowDesertions = map[string]desertion{
	"error, barrier": {failAndAbort, goOnToBarrier, "rank 1"},
	"panic, barrier": {panicAndAbort, goOnToBarrier, "rank 1"},
}

func (d desertion) run(ctx context.Context, c comm.Comm, dir string, way int) error {
	tr, err := newTrial(ctx, c, dir, way)
	if err != nil {
		return err
	}
	w, err := sion.Create(tr.ctx, tr.c, tr.name, tr.options)
	if err == nil && c.Rank() == 1 {
		return d.deserter(tr, w)
	} else if err != nil {
		return err
	}
	defer w.Abort()
	return d.others(tr, w)
}

// judge checks the job's last words, and that it left the container of newTrial.
func (d desertion) judge(t *testing.T, err error, output, dir string, way int) {
	t.Helper()
	if err == nil || !strings.Contains(output, d.cause) {
		t.Errorf("the job ended with <%v>, and without %q in: %s", err, d.cause, output)
	}
	got, err := streams(filepath.Join(dir, waysToWrite[way].name, "data.sion"))
	if err != nil || !strings.Contains(string(slices.Concat(got...)), string(noise(1<<8|3, 1500))) {
		t.Errorf("the old container is gone: %v", err)
	}
}

func TestADeserterEndsAJobOfGoroutines(t *testing.T) {
	all := maps.Clone(quickDesertions)
	maps.Copy(all, slowDesertions)
	for name, d := range all {
		for way := range waysToWrite {
			t.Run(name+", "+waysToWrite[way].name, func(t *testing.T) {
				dir := t.TempDir()
				synctest.Test(t, func(t *testing.T) {
					began := time.Now()
					err := comm.Run(t.Context(), trialRanks, func(ctx context.Context, c comm.Comm) error { return d.run(ctx, c, dir, way) })
					if d.judge(t, err, fmt.Sprint(err), dir, way); time.Since(began) > 32*time.Second {
						t.Errorf("the job took %v to end", time.Since(began))
					}
				})
			})
		}
	}
}

func TestADeserterEndsAJobOfProcesses(t *testing.T) {
	try := func(t *testing.T, desertions map[string]desertion, ways ...string) {
		for name, d := range desertions {
			for _, wayName := range ways {
				t.Run(name+", "+wayName, func(t *testing.T) {
					way := wayNamed(wayName)
					j := ranktest.Start(t, trialRanks, func(ctx context.Context, c comm.Comm, dir string) error { return d.run(ctx, c, dir, way) })
					err := j.Wait()
					d.judge(t, err, j.Output(), j.Dir, way)
				})
			}
		}
	}
	t.Run("quick", func(t *testing.T) { try(t, quickDesertions, "collectors", "inline collectors in two files", "buddies") })
	t.Run("slow", func(t *testing.T) {
		skipUnlessSlowTests(t)
		try(t, slowDesertions, "collectors in two files")
	})
}

func TestACancelledRankStopsWaitingForTheOthers(t *testing.T) {
	for way := range waysToWrite {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			var waited atomic.Int64
			err := comm.Run(t.Context(), trialRanks, func(ctx context.Context, c comm.Comm) error {
				ctx, cancel := context.WithTimeout(ctx, time.Duration(1+c.Rank()*1000)*time.Minute)
				defer cancel()
				tr, err := newTrial(ctx, c, dir, way)
				if err != nil {
					return err
				}
				began := time.Now()
				return tr.with(2, func(w *sion.Writer) error {
					if c.Rank() == 1 {
						time.Sleep(time.Hour)
					} else if c.Rank() == 0 {
						defer func() { waited.Store(int64(time.Since(began))) }()
					}
					return w.Close()
				})
			})
			desertion{cause: "deadline exceeded"}.judge(t, err, fmt.Sprint(err), dir, way)
			if waited := time.Duration(waited.Load()); waited > time.Minute+3*time.Second {
				t.Errorf("%s: a rank that was cancelled after a minute returned after %v", waysToWrite[way].name, waited)
			}
		})
	}
}

func TestALostCommunicatorIsNamedOnce(t *testing.T) {
	for _, way := range []string{"buddies", "inline buddies"} {
		t.Run(way, func(t *testing.T) { loseTheCommunicatorAtEachStep(t, wayNamed(way)) })
	}
}

func loseTheCommunicatorAtEachStep(t *testing.T, way int) {
	for n, lost := 0, true; lost; n++ {
		lost = false
		dir := t.TempDir()
		_ = comm.Run(t.Context(), trialRanks, func(ctx context.Context, c comm.Comm) error {
			tr, err := newTrial(ctx, c, dir, way)
			if err == nil {
				err = tr.on(2, disktest.At(n, disktest.Changes, func(_ disktest.Op, do func() error) error {
					lost = true
					c.Fail(errCoffee)
					return do()
				})).save(2)
			}
			if err != nil && (!errors.Is(err, errCoffee) || strings.Count(err.Error(), errCoffee.Error()) != 1) {
				t.Errorf("lost at operation %d, rank %d says: %v", n, c.Rank(), err)
			}
			return nil
		})
	}
}
