package coll

import (
	"cmp"
	"context"
	"slices"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/wire"
)

// A link is a sender's connection to one collector.
type link struct {
	*Group
	collector int
	turn      chan struct{} // keeps a frame and its payload together, and frames in order
	lanes     chan int
	owed      int
	window    int
}

func newLink(g *Group, collector int) *link {
	l := &link{Group: g, collector: collector, turn: make(chan struct{}, 1), lanes: make(chan int, lanes), window: firstWindow}
	for lane := range lanes {
		l.lanes <- lane
	}
	return l
}

func (l *link) acquire() { l.turn <- struct{}{} }
func (l *link) release() { <-l.turn }

// send needs the turn.
func (l *link) send(ctx context.Context, f frame, payload []byte) error {
	if l.owed += frameCost; len(payload) <= maxEager {
		l.owed += len(payload)
	}
	if f.Credit = l.owed >= l.window; f.Credit {
		l.owed = 0
	}
	if len(payload) <= maxInline {
		f.Data, payload = payload, nil
	}
	c := l.team.Comm
	err := c.Send(ctx, l.collector, l.FirstTag+frameTag, f.encode())
	if err == nil && payload != nil {
		err = c.Send(ctx, l.collector, l.FirstTag+payloadTag, payload)
	}
	if err == nil && f.Credit {
		err = l.awaitCredit(ctx)
	}
	return err
}

func (l *link) awaitCredit(ctx context.Context) error {
	message, _, err := l.team.Comm.Recv(ctx, l.collector, l.FirstTag+creditTag)
	if err == nil {
		l.window, err = wire.Decode[int](message)
	}
	return err
}

// sendAndRelease gives back the turn that the caller took.
func (l *link) sendAndRelease(f frame, payload []byte) error {
	defer l.release()
	return l.failure.Note(l.team.Wait(func(ctx context.Context) error { return l.send(ctx, f, payload) }))
}

func (l *link) sendMerged(record []byte) (err error) {
	for at := 0; at < len(record) && err == nil; at += fileio.BufferSize {
		piece := record[at:min(at+fileio.BufferSize, len(record))]
		l.acquire()
		err = l.sendAndRelease(frame{Kind: merge, Spans: []fileio.Span{{Offset: int64(at), Length: int64(len(piece))}}, Total: int64(len(record))}, piece)
	}
	return err
}

// A remoteFile is a file as a sender sees it.
type remoteFile struct {
	*link
	number int
}

func (r *remoteFile) served() bool { return r.Background || r.InCall() }

func (r *remoteFile) Put(b fileio.Batch) error {
	if !r.served() {
		return r.files[r.number].Put(b)
	}
	// A long write must stop between batches: to be still waiting would fail the communicator.
	if err := fault.Cancelled(r.team.Context); err != nil {
		b.Buffer.Release()
		return err
	}
	r.acquire()
	put := func() {
		_ = r.sendAndRelease(frame{Kind: write, File: r.number, Spans: b.Spans}, b.Data)
		b.Buffer.Release()
	}
	if r.Background && b.Buffer != nil {
		go put() // the next holder of the turn waits for it
	} else {
		put()
	}
	return r.failure.Err()
}

func (r *remoteFile) Expect(spans []fileio.Span) (wantsBuffers bool) {
	if !r.served() {
		return r.files[r.number].Expect(spans)
	}
	if len(spans) > 0 {
		r.acquire()
		_ = r.sendAndRelease(frame{Kind: expect, File: r.number, Spans: spans}, nil)
	}
	return false
}

func (r *remoteFile) ReadSpans(p []byte, spans []fileio.Span, see func([]byte)) error {
	if !r.served() {
		return r.files[r.number].ReadSpans(p, spans, see)
	}
	for request := range fileio.Batches(slices.Values(spans), spans[0].Offset, len(spans)) {
		n := fileio.Total(request)
		if err := r.fetch(p[:n], request); err != nil {
			return err
		}
		see(p[:n])
		p = p[n:]
	}
	return nil
}

func (r *remoteFile) fetch(p []byte, spans []fileio.Span) error {
	lane := <-r.lanes
	defer func() { r.lanes <- lane }()
	r.acquire()
	if err := r.sendAndRelease(frame{Kind: read, File: r.number, Spans: spans, Lane: lane}, nil); err != nil {
		return err
	}
	var refusal *fault.Record
	err := r.team.Wait(func(ctx context.Context) error {
		n, err := r.team.Comm.RecvInto(ctx, r.collector, r.FirstTag+firstLaneTag+lane, p)
		if err != nil || n == len(p) {
			return err
		}
		message, _, err := r.team.Comm.Recv(ctx, r.collector, r.FirstTag+firstLaneTag+lane)
		if err == nil {
			refusal, err = wire.Decode[*fault.Record](message)
		}
		return err
	})
	return cmp.Or(err, refusal.Err())
}
