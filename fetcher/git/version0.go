package git

import (
	"errors"
	"slices"
	"strings"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
)

// A stock sshd drops GIT_PROTOCOL, so its git speaks version 0. Handing over to
// the CLI would cost a second ssh handshake; these few lines avoid that.

// advertisement is a version 0 greeting.
type advertisement struct {
	refs     refs
	features []string
	// wants maps a commit to the advertised object that brings it: itself, or its tag.
	wants map[cache.ID]cache.ID
}

func readVersion0(first string, err error, packets *packetReader, limits fetcher.Limits) (*advertisement, error) {
	greeting := &advertisement{refs: refs{}, wants: map[cache.ID]cache.ID{}}
	if errors.Is(err, errFlush) {
		return greeting, nil
	}
	var previous cache.ID
	overflowed := false
	add := func(line string) {
		line, features, hasFeatures := strings.Cut(line, "\x00")
		if hasFeatures {
			greeting.features = strings.Fields(features)
		}
		if len(greeting.wants) > limits.Files || len(greeting.refs) > limits.Files {
			overflowed = true
			return
		}
		id, name := greeting.refs.addAdvertised(line)
		if !strings.HasSuffix(name, "^{}") {
			previous = id
		}
		greeting.wants[id] = previous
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
	return greeting, nil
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

func readVersion0Pack(packets *packetReader, w *cache.Writer, limits fetcher.Limits) error {
	// The list of shallow commits and a NAK come before the pack.
	err := packets.eachLine(func(string) {})
	if err == nil {
		_, err = packets.line()
	}
	if err != nil {
		return misplaced(err)
	}
	return readPack(&sideband{packets: packets}, w, limits)
}
