package git

import (
	"errors"
	"slices"
	"strings"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
)

// Some hosts speak only version 0, and so does git behind a stock sshd, which drops
// GIT_PROTOCOL. Handing over to the CLI would cost every build a second handshake.

// advertisement is a version 0 greeting.
type advertisement struct {
	refs     refs
	features []string
	limits   fetcher.Limits
	// wants maps a commit to the advertised object that brings it: itself, or its tag.
	wants map[cache.ID]cache.ID
}

func readVersion0(first string, err error, packets *packetReader, limits fetcher.Limits) (*advertisement, error) {
	said := &advertisement{refs: refs{}, wants: map[cache.ID]cache.ID{}, limits: limits}
	if errors.Is(err, errFlush) {
		return said, nil
	}
	var previous cache.ID
	overflowed := false
	add := func(line string) {
		line, features, hasFeatures := strings.Cut(line, "\x00")
		if hasFeatures {
			said.features = strings.Fields(features)
		}
		if len(said.wants) > limits.Files || len(said.refs) > limits.Files {
			overflowed = true
			return
		}
		id, name := said.refs.addAdvertised(line)
		if !strings.HasSuffix(name, "^{}") {
			previous = id
		}
		said.wants[id] = previous
	}
	if err == nil {
		add(first)
		err = packets.eachLine(add)
	}
	if err != nil {
		return nil, misplaced(err)
	}
	if overflowed {
		return nil, needsGit("the server lists more refs than --max-files")
	}
	return said, nil
}

func (a *advertisement) resolve(ref string) (cache.ID, error) {
	if id, ok := a.refs.find(ref); ok {
		return id, nil
	}
	return "", a.refs.notFound(ref)
}

func (a *advertisement) request(commit cache.ID) (string, error) {
	want, advertised := a.wants[commit]
	offers := func(feature string) bool { return slices.Contains(a.features, feature) }
	if !advertised && offers("allow-reachable-sha1-in-want") {
		want = commit
	}
	if want == "" || !offers("shallow") || !offers("side-band-64k") || offers("object-format=sha256") {
		return "", needsGit("the server does not speak protocol version 2")
	}
	line := "want " + string(want)
	// Azure DevOps refuses a client without multi_ack, though with nothing in common there is nothing to acknowledge.
	for _, feature := range []string{"multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress"} {
		if offers(feature) {
			line += " " + feature
		}
	}
	return packet(line) + packet("deepen 1") + flushPacket + packet("done"), nil
}

// fetch adds a whole commit. exchange sends a request and has read consume the answer.
func (a *advertisement) fetch(commit cache.ID, w *cache.Writer, exchange func(request string, read func(*packetReader) error) error) error {
	request, err := a.request(commit)
	if err != nil {
		return err
	}
	return explainRefusal(exchange(request, func(packets *packetReader) error {
		// The list of shallow commits and a NAK come before the pack.
		err := packets.eachLine(func(string) {})
		if err == nil {
			_, err = packets.line()
		}
		if err != nil {
			return misplaced(err)
		}
		return readPack(&sideband{packets: packets}, w, a.limits)
	}), commit)
}
