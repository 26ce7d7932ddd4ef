package buddy

import (
	"slices"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/format"
	"github.com/gosion/gosion/internal/survey"
	"github.com/gosion/gosion/internal/team"
)

// A Transfer makes one copy of a file from another.
type Transfer struct {
	From, To       int // ranks
	Source, Target string
	ID             format.ID
	Shape          Shape
	// Final, if set, is the name that the copy gets when it is whole. Otherwise the target is a
	// staged file that exists already.
	Final string
	// Mirrored says that the target has the data already, and lacks only checksums and metadata.
	Mirrored bool

	// Run sets these; see schedule.
	Wave  int
	phase int
}

type orders struct {
	Transfers []Transfer
	Policy    fileio.Policy
}

// Run carries out transfers. It serves committing, restoring and rebuilding alike.
func Run(job *survey.Job, transfers []Transfer) error {
	var calls []team.Call[orders]
	callOf := map[int]int{}
	for _, t := range schedule(transfers) {
		if t.From != t.To && !job.Comm.PointToPoint() {
			return fault.Errorf(fault.ErrInvalid, "copying %s to another rank needs a communicator that can send messages", t.Source)
		}
		for _, rank := range slices.Compact([]int{t.From, t.To}) {
			if _, known := callOf[rank]; !known {
				callOf[rank] = len(calls)
				calls = append(calls, team.Call[orders]{Rank: rank, Argument: orders{Policy: job.Policy}})
			}
			o := &calls[callOf[rank]].Argument
			o.Transfers = append(o.Transfers, t)
		}
	}
	_, err := carryOut.Call(job.Director, calls...)
	return err
}
