package buddy

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/team"
	"github.com/gosion/gosion/internal/wire"
	"github.com/gosion/gosion/sion/coll"
)

const (
	mirrorTag = coll.Tags // the first after those of collectors
	copyTag   = mirrorTag + coll.Tags
)

// A worker does one rank's part of the transfers. It goes on after an error, since other ranks
// wait for that part.
type worker struct {
	team    *team.Team
	policy  fileio.Policy
	failure fault.First
}

var carryOut = team.Define("transfer", 1, func(t *team.Team, o orders) (team.None, error) {
	w, transfers := &worker{team: t, policy: o.Policy}, o.Transfers
	var sending sync.WaitGroup
	if t.Comm.Concurrent() {
		outgoing := slices.DeleteFunc(slices.Clone(transfers), w.incoming)
		transfers = slices.DeleteFunc(transfers, w.outgoing)
		sending.Go(func() { w.run(outgoing) })
	}
	w.run(transfers)
	sending.Wait()
	return false, w.failure.Err()
})

func (w *worker) outgoing(t Transfer) bool { return t.From == w.team.Comm.Rank() }
func (w *worker) incoming(t Transfer) bool { return !w.outgoing(t) }

func (w *worker) run(transfers []Transfer) {
	for len(transfers) > 0 {
		n := 1
		for n < len(transfers) && transfers[n].Wave == transfers[0].Wave {
			n++
		}
		w.runWave(transfers[:n])
		transfers = transfers[n:]
	}
}

// A wave is transfers that move one message each in turn, so that they share a source's reads.
type wave struct {
	*worker
	message   []byte // the source's latest
	exhausted bool
	takers    int // of the source's messages
	targets   int // on this rank
	finishing sync.WaitGroup
}

// A step moves a transfer's next message, and reports whether there may be another.
type step func() (more bool)

func (w *worker) runWave(transfers []Transfer) {
	v := &wave{worker: w}
	defer v.finishing.Wait()
	var steps []step
	if i := slices.IndexFunc(transfers, w.outgoing); i >= 0 {
		next, stop := iter.Pull(w.messages(transfers[i]))
		defer stop()
		steps = append(steps, func() (more bool) {
			if v.takers == 0 {
				return false
			}
			v.message, more = next()
			v.exhausted = !more
			return more
		})
	}
	for _, t := range transfers {
		switch {
		case t.From == t.To:
			steps = append(steps, v.taker(v.receiver(t, v.fromHere)))
		case w.outgoing(t):
			steps = append(steps, v.taker(v.sender(t.To)))
		default:
			steps = append(steps, v.receiver(t, v.from(t.From)))
		}
	}
	for len(steps) > 0 {
		turn := steps
		steps = steps[:0]
		for _, s := range turn {
			if s() {
				steps = append(steps, s)
			}
		}
	}
}

// taker counts a step for as long as it lasts, so that no source is read for nobody.
func (v *wave) taker(s step) step {
	v.takers++
	return func() (more bool) {
		if more = s(); !more {
			v.takers--
		}
		return more
	}
}

func (v *wave) sender(to int) step {
	return func() bool {
		return !v.exhausted && v.communicate(func(ctx context.Context) error {
			return v.team.Comm.Send(ctx, to, copyTag, v.message)
		})
	}
}

func (v *wave) communicate(call func(context.Context) error) (ok bool) {
	return v.failure.Note(v.team.Wait(call)) == nil
}

// An inlet returns a transfer's next message, in buffer unless that is nil. After a failure,
// which whoever met it has noted, the message is empty.
type inlet func(buffer []byte) []byte

func (v *wave) fromHere(buffer []byte) []byte { return append(buffer[:0], v.message...) }

func (v *wave) from(rank int) inlet {
	return func(buffer []byte) (message []byte) {
		ok := v.communicate(func(ctx context.Context) (err error) {
			if buffer == nil {
				message, _, err = v.team.Comm.Recv(ctx, rank, copyTag)
				return err
			}
			n, err := v.team.Comm.RecvInto(ctx, rank, copyTag, buffer)
			message = buffer[:n]
			return err
		})
		if !ok {
			return nil
		}
		return message
	}
}

func (v *wave) receiver(t Transfer, receive inlet) step {
	var copied *target
	v.targets++
	return func() bool {
		if copied == nil {
			copied = v.accept(t, receive(nil))
			return copied != nil
		}
		if copied.fill(receive) {
			return true
		}
		v.finishing.Go(func() { _ = v.failure.Note(copied.finish()) })
		return false
	}
}

// accept returns nil if the message holds no offer.
func (v *wave) accept(t Transfer, message []byte) *target {
	if len(message) == 0 {
		return nil
	}
	o, err := wire.Decode[offer](message)
	if v.failure.Note(err) != nil {
		v.team.Comm.Fail(err) // nobody will take the sender's batches
		return nil
	}
	return newTarget(v.team.Disk, v.policy, t, o, v.targets-1)
}
