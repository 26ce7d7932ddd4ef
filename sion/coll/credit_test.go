package coll_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/set"
	"github.com/gosion/gosion/internal/team"
	"github.com/gosion/gosion/sion/coll"
	"github.com/gosion/gosion/sion/comm"
)

// A slowFile lets senders get as far ahead as they can, now and then, and notes how far that is.
type slowFile struct {
	coll.File
	sent              atomic.Int64
	stored, maxQueued int64
}

func (f *slowFile) Put(b fileio.Batch) error {
	if f.stored%(1<<20) == 0 {
		synctest.Wait()
		f.maxQueued = max(f.maxQueued, f.sent.Load()-f.stored)
	}
	f.stored += int64(len(b.Data))
	b.Buffer.Release()
	return nil
}

func TestTheBacklogDoesNotGrowWithTheGroup(t *testing.T) {
	const senders, batches, size = 300, 80, 8 << 10
	synctest.Test(t, func(t *testing.T) {
		file, batch := new(slowFile), fileio.Batch{Data: make([]byte, size), Spans: []fileio.Span{{Length: size}}}
		err := comm.Run(t.Context(), 1+senders, func(ctx context.Context, c comm.Comm) error {
			members, err := team.Join(ctx, c, set.Names{})
			if err != nil {
				return err
			}
			defer members.Leave()
			role := coll.Role{Background: true}
			for sender := 1; sender <= senders && c.Rank() == 0; sender++ {
				role.Senders = append(role.Senders, sender)
			}
			g := coll.NewGroup(members, role, map[int]coll.File{0: file})
			remote := g.Via(0, 0)
			g.Start()
			for i := 0; i < batches && c.Rank() > 0; i++ {
				_ = remote.Put(batch) // Finish reports it
				file.sent.Add(size)
			}
			return g.Finish(func() {})
		})
		if err != nil || file.stored != senders*batches*size || file.maxQueued > 8<<20 {
			t.Errorf("stored %d bytes with up to %d queued, %v", file.stored, file.maxQueued, err)
		}
	})
}
