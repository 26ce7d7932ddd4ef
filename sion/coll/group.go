package coll

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/stream"
	"github.com/gosion/gosion/internal/team"
)

// A File is where a stream's bytes go to or come from.
type File interface {
	stream.Sink
	stream.Source
}

// A Role is what one rank does for others and has others do.
type Role struct {
	Senders []int
	// Background makes collectors serve at all times. Otherwise they serve only within
	// collective calls, and outside those a sender goes to the file itself.
	Background bool
	// FirstTag keeps groups on one communicator apart. Each uses [Tags] tags from there on.
	FirstTag int
}

// A Group is one rank's part in the groups that it belongs to. One goroutine at a time may use
// its methods; the files that it returns may be used by many.
type Group struct {
	Role
	team  *team.Team
	files map[int]File
	links []*link

	// Merge takes a piece of a sender's record, which has total bytes.
	Merge func(p []byte, offset, total int64)

	inCall   atomic.Bool
	finished map[int]bool // senders that are done
	served   chan struct{}
	reads    chan struct{}
	failure  fault.First
}

// NewGroup returns a group whose rank can reach these files, by number. After all calls of
// [Group.Via], it needs [Group.Start].
func NewGroup(t *team.Team, role Role, files map[int]File) *Group {
	return &Group{Role: role, team: t, files: files}
}

// Via returns a file as it is reached through a collector, which may be this rank.
func (g *Group) Via(collector, file int) File {
	if collector == g.team.Comm.Rank() {
		return g.files[file]
	}
	return &remoteFile{g.linkTo(collector), file}
}

func (g *Group) linkTo(collector int) *link {
	for _, l := range g.links {
		if l.collector == collector {
			return l
		}
	}
	g.links = append(g.links, newLink(g, collector))
	return g.links[len(g.links)-1]
}

// Inline reports whether collective calls need this rank to communicate.
func (g *Group) Inline() bool { return !g.Background && len(g.links)+len(g.Senders) > 0 }

// InCall reports whether a collective call is under way.
func (g *Group) InCall() bool { return g.inCall.Load() }

// Start begins a period of service, which [Group.Finish] ends.
func (g *Group) Start() {
	if len(g.Senders) == 0 {
		return
	}
	g.finished = map[int]bool{}
	if g.Background {
		g.served, g.reads = make(chan struct{}), make(chan struct{}, lanes)
		go func() {
			defer close(g.served)
			_ = g.failure.Note(g.team.Listen(g.serveAll))
		}()
	}
}

// Call makes one collective call of body. It returns the first error in serving or being served;
// whatever fails, no other rank is left waiting.
func (g *Group) Call(body func()) error {
	if g.Background || g.InCall() {
		body()
		return g.failure.Err()
	}
	g.within(body, endOfCall)
	return g.failure.Err()
}

// Finish runs body, which may still use collectors, and serves until all senders have finished.
func (g *Group) Finish(body func()) error {
	g.within(body, done)
	if g.served != nil {
		_ = g.failure.Note(g.team.Wait(g.watchSenders))
		<-g.served
		g.served = nil
	}
	return g.failure.Err()
}

func (g *Group) within(body func(), end kind) {
	g.inCall.Store(true)
	defer g.inCall.Store(false)
	body()
	if len(g.links) == 0 && !g.Inline() {
		return
	}
	_ = g.failure.Note(g.team.Wait(func(ctx context.Context) (err error) {
		for _, l := range g.links {
			l.acquire()
			err = cmp.Or(err, l.send(ctx, frame{Kind: end}, nil))
			l.release()
		}
		if err == nil && !g.Background {
			err = g.serveInOrder(ctx, end)
		}
		return err
	}))
}

// SendMerged sends a record to the collector's own stream, within a collective call.
func (g *Group) SendMerged(collector int, record []byte) error {
	return g.linkTo(collector).sendMerged(record)
}
