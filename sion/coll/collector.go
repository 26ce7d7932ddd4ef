package coll

import (
	"context"
	"time"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/wire"
	"github.com/gosion/gosion/sion/comm"
)

// serveAll is the driver for communicators that several threads may use.
func (g *Group) serveAll(ctx context.Context) (err error) {
	for len(g.finished) < len(g.Senders) && err == nil {
		_, err = g.serve(ctx, comm.AnySource)
	}
	if err != nil {
		g.team.Comm.Fail(err) // which ends the reads under way
	}
	for range cap(g.reads) {
		g.reads <- struct{}{}
	}
	return err
}

// watchSenders returns when serveAll has, or with an error if a sender has left the job. A receive
// from any source does not notice that while other ranks remain.
func (g *Group) watchSenders(ctx context.Context) error {
	const turn = 200 * time.Millisecond // MPI asks after a rank only in a long wait
	select {
	case <-g.served:
		return nil
	case <-time.After(turn):
	}
	ctx, stop := context.WithCancel(ctx)
	go func(served chan struct{}) { <-served; stop() }(g.served)
	for i := 0; ctx.Err() == nil; i++ {
		watch, next := context.WithTimeout(ctx, turn)
		_, _, err := g.team.Comm.Recv(watch, g.Senders[i%len(g.Senders)], g.FirstTag+silentTag)
		left := watch.Err() == nil
		if next(); left {
			return err
		}
	}
	return nil
}

// serveInOrder is the driver for those with one thread. It serves each sender up to a frame of
// the given kind. One that is done sooner made fewer calls, and is not waited for again.
func (g *Group) serveInOrder(ctx context.Context, end kind) error {
	for _, sender := range g.Senders {
		for len(g.finished) == 0 || !g.finished[sender] {
			got, err := g.serve(ctx, sender)
			if err != nil {
				return err
			}
			if got == end {
				break
			}
		}
	}
	return nil
}

// serve handles one frame. It fails only if communication does: after a disk error it must go
// on receiving, so that no sender waits.
func (g *Group) serve(ctx context.Context, from int) (kind, error) {
	message, sender, err := g.team.Comm.Recv(ctx, from, g.FirstTag+frameTag)
	if err != nil {
		return 0, err
	}
	f, err := decodeFrame(message)
	if err != nil {
		return 0, err
	}
	switch f.Kind {
	case endOfCall:
	case done:
		g.finished[sender] = true
	case write, merge:
		err = g.store(ctx, sender, f)
	case expect:
		g.files[f.File].Expect(f.Spans)
	}
	if f.Credit && err == nil {
		err = g.team.Comm.Send(ctx, sender, g.FirstTag+creditTag, wire.Encode(min(backlog/len(g.Senders), maxWindow)))
	}
	if f.Kind == read && err == nil {
		err = g.startReply(ctx, sender, f)
	}
	return f.Kind, err
}

func (g *Group) store(ctx context.Context, sender int, f frame) error {
	batch := fileio.Batch{Data: f.Data, Spans: f.Spans}
	if len(f.Data) == 0 {
		batch = fileio.NewBatch(f.Spans)
		if _, err := g.team.Comm.RecvInto(ctx, sender, g.FirstTag+payloadTag, batch.Data); err != nil {
			batch.Buffer.Release()
			return err
		}
	}
	if f.Kind == merge {
		g.Merge(batch.Data, f.Spans[0].Offset, f.Total)
		batch.Buffer.Release()
	} else {
		_ = g.failure.Note(g.files[f.File].Put(batch))
	}
	return nil
}

func (g *Group) startReply(ctx context.Context, sender int, f frame) error {
	if !g.Background {
		return g.reply(ctx, sender, f)
	}
	reads := g.reads
	reads <- struct{}{}
	go func() {
		_ = g.failure.Note(g.team.Listen(func(ctx context.Context) error { return g.reply(ctx, sender, f) }))
		<-reads
	}()
	return nil
}

func (g *Group) reply(ctx context.Context, sender int, f frame) error {
	c, tag := g.team.Comm, g.FirstTag+firstLaneTag+f.Lane
	batch := fileio.NewBatch(f.Spans)
	defer batch.Buffer.Release()
	refusal := g.files[f.File].ReadSpans(batch.Data, f.Spans, fileio.Unseen)
	if refusal == nil {
		return c.Send(ctx, sender, tag, batch.Data)
	}
	if err := c.Send(ctx, sender, tag); err != nil {
		return err
	}
	return c.Send(ctx, sender, tag, wire.Encode(fault.Capture(refusal)))
}
