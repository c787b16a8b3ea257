package daemon

import (
	"errors"
	"sync"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/urlparse"
)

const challengeLife, mostChallenges = 10 * time.Minute, 10_000

// challenges remembers which repositories have demanded a credential. Clients go without one
// first, and passing each such try on to the origin would triple the round trips of a private build.
// It can only ever refuse, and a client whose credentials all fail asks again for the origin's own word.
type challenges struct {
	mu   sync.Mutex
	last map[cache.ID]challenge
}

type challenge struct {
	fault *fetcher.Fault
	at    time.Time
}

// note takes how a request with no credential ended.
func (c *challenges) note(repo urlparse.URL, err error) {
	key := cache.SumOf(string(repo))
	c.mu.Lock()
	defer c.mu.Unlock()
	if fault, _ := errors.AsType[*fetcher.Fault](err); fault == nil || !fault.WantsCredential {
		delete(c.last, key)
	} else {
		if c.last == nil || len(c.last) >= mostChallenges {
			c.last = map[cache.ID]challenge{}
		}
		c.last[key] = challenge{fault, time.Now()}
	}
}

func (c *challenges) recent(repo urlparse.URL) *fetcher.Fault {
	key := cache.SumOf(string(repo))
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, ok := c.last[key]; ok && time.Since(last.at) < challengeLife {
		return last.fault
	}
	return nil
}
