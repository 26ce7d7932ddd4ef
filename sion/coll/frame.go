package coll

import (
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/wire"
)

// A sender talks to its collector in frames, and the collector only ever replies.
type kind int

const (
	endOfCall kind = iota // the sender has left its collective call
	done                  // the sender has reached Sync, Close or Abort
	write                 // Spans of File, and their bytes
	merge                 // a range of a record of Total bytes, for the collector's own stream
	expect                // Spans of File are about to be written
	read                  // answered on Lane with the bytes of Spans, or with none and then an error
)

type frame struct {
	Kind  kind
	File  int
	Spans []fileio.Span
	// Data holds the bytes if they are few. More follow in a message of their own, which the
	// collector receives straight into a buffer that the disk can take them from.
	Data  []byte
	Total int64
	Lane  int
	// Credit asks for a reply with the next window, so that a sender cannot run far ahead of its collector.
	Credit bool
}

const (
	frameTag = iota
	payloadTag
	creditTag
	silentTag // nothing is ever sent with it
	firstLaneTag

	lanes = 6 // reads that one sender may have under way

	// Tags is how many tags a group uses.
	Tags = firstLaneTag + lanes

	maxInline = 2 << 10
	// A sender asks for credit once its unanswered frames cost as much as its window, which is its
	// share of the collector's backlog. Large payloads are free, since transports deliver them
	// only when the receiver is ready.
	backlog     = 8 << 20
	firstWindow = 16 << 10
	maxWindow   = 256 << 10
	frameCost   = 1 << 10
	maxEager    = 128 << 10
)

// encode makes the commonest frame, which every collective call sends, an empty message.
func (f *frame) encode() []byte {
	if f.Kind == endOfCall && !f.Credit {
		return nil
	}
	return wire.Encode(*f)
}

func decodeFrame(message []byte) (frame, error) {
	if len(message) == 0 {
		return frame{Kind: endOfCall}, nil
	}
	f, err := wire.Decode[frame](message)
	if f.Kind > done && len(f.Spans) == 0 || f.Kind != expect && fileio.Total(f.Spans) > fileio.BufferSize {
		err = wire.ErrMalformed
	}
	return f, err
}
