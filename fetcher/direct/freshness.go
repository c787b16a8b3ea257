package direct

import (
	"fmt"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/urlparse"
)

// current gives the answer about something that can move: the origin's through
// check, or the last one where the Policy allows. unchecked says which.
func (s *Session) current(remote urlparse.Remote, key cache.RefKey, check func() (cache.Ref, error)) (ref cache.Ref, unchecked bool, err error) {
	policy := s.Policy
	var last cache.Ref
	usable := false
	if policy != (Policy{}) {
		last, usable = s.Cache.Ref(key)
		usable = usable && s.Cache.Has(last.Entry) && (!last.Private || policy.StalePrivate || policy.Offline)
	}
	age := time.Since(last.Checked)
	if usable && (policy.Offline || age >= 0 && age < policy.MaxAge) {
		return last, true, nil
	}
	started := time.Now()
	switch ref, err = check(); {
	case err == nil:
		ref.Checked = started
		s.Cache.SetRef(key, ref)
	case fetcher.IsOutage(err) && usable && age < policy.StaleIfError:
		s.notify(fmt.Sprintf("%s: %v; using %s as of %s ago (--stale-if-error)", remote, err, last.Entry.ID.Short(), age.Round(time.Second)))
		return last, true, nil
	case fetcher.Is(err, fetcher.AuthFailed, fetcher.NotFound, fetcher.RefNotFound, fetcher.HTMLResponse):
		if _, known := s.Cache.Ref(key); known {
			s.Cache.ForgetRef(key)
		}
	}
	return ref, false, err
}
