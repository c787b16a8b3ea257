package walk

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Depth says how much to look for.
type Depth int

// The depths, each including those before.
const (
	// Hazards is what must be known before kustomize runs. It parses a resource only if that might crash kustomize.
	Hazards Depth = iota
	// Content parses every file.
	Content
	// Everything adds what kustomize would report by itself, and is for when it has, or will not run.
	Everything
)

// Findings lists what is wrong in the graph, in the order of the files.
func (g *Graph) Findings(depth Depth) finding.List {
	type job struct {
		entry *Entry
		via   []finding.Position
		// holder is the file in which the entry is written.
		holder *File
		found  finding.List
	}
	var jobs []*job
	seen := map[*Folder]bool{}
	g.Each(func(entry *Entry, via []*Entry) {
		j := &job{entry: entry}
		for _, step := range slices.Backward(via) {
			if j.holder == nil {
				j.holder, _ = step.Source()
			}
			if step.Position.File != "" {
				j.via = append(j.via, finding.Position{File: step.Position.File, Line: step.Position.Line})
			}
		}
		if entry.Folder == nil || !seen[entry.Folder] {
			seen[entry.Folder], jobs = true, append(jobs, j)
		}
	})
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, j := range jobs {
		workers.Go(func() error {
			j.found = g.check(j.entry, j.holder, j.via, depth)
			return nil
		})
	}
	_ = workers.Wait()
	var all finding.List
	for _, j := range jobs {
		all = append(all, j.found...)
	}
	if depth == Everything {
		all = append(all, g.cycles()...)
	}
	return all.Sorted()
}

// About makes a finding about the entry itself.
func (e *Entry) About(err error) finding.Finding {
	found := finding.Of(err)
	found.Position, found.Entry = e.Position, urlparse.Redact(e.Text)
	return found
}

func (g *Graph) check(entry *Entry, holder *File, via []finding.Position, depth Depth) finding.List {
	file, document := entry.Source()
	role, err := entry.Role, entry.Err
	if entry.Folder != nil {
		role, err = Base, entry.Folder.Err
	}
	if err != nil {
		found := entry.About(err)
		found.Via = via
		// A path that is wrong, kustomize trips over too, unless a patch puts it right.
		found.Blocks = !entry.doubtful && (entry.remoteFailed || entry.Folder != nil || fetcher.Is(err, fetcher.LimitExceeded, fetcher.NotAllowed))
		if entry.doubtful {
			found.Severity = finding.Warning
		}
		return finding.List{found}
	}

	var found finding.List
	if file != nil {
		found = checkContent(file, role)
	}
	switch {
	case len(found) > 0:
	case document != nil:
		found = slices.Clone(document.Report.Findings)
		for i := range found {
			// With an error in it the walk has not followed its entries, so kustomize must not either.
			found[i].Blocks = found[i].Blocks || role == Base && found[i].Severity == finding.Error
		}
		if role == Base && depth == Everything && len(found.Errors()) == 0 {
			found = append(found, checkFields(file, document)...)
		}
	case role.IsYAML() && (depth > Hazards || yamlfix.MayExplode(file.Text())):
		found = slices.Clone(file.Report(role.Dialect()).Findings)
	}
	if entry.Position.File != "" && file != nil {
		via = slices.Insert(slices.Clone(via), 0, finding.Position{File: entry.Position.File, Line: entry.Position.Line})
	}
	for i := range found {
		if found[i].Via = via; file != nil {
			found[i].File = g.walker.Name(file.Place)
		} else {
			found[i].Position = entry.inlinePosition(found[i].Position, holder)
		}
	}
	if document != nil {
		for _, chart := range document.Charts {
			if fetcher.Is(chart.Err, fetcher.NotAllowed) || fetcher.IsOutage(chart.Err) {
				refused := finding.Of(chart.Err)
				refused.Position, refused.Blocks = chart.Position, true
				found = append(found, refused)
			}
		}
	}
	return found
}

// inlinePosition turns a position in inline text into one in the file that holds it. Only a literal block keeps its lines.
func (e *Entry) inlinePosition(inner finding.Position, holder *File) finding.Position {
	if e.Node.Style&yaml.LiteralStyle == 0 {
		return e.Position
	}
	at := finding.Position{File: e.Position.File, Line: e.Position.Line + inner.Line}
	if inner.Column > 0 {
		at.Column = inner.Column + yamlfix.Indent(holder.Text(), at.Line, e.Text, inner.Line)
	}
	return at
}

// Source gives the file that an entry leads to, a folder's being its kustomization, and the Document in it. Either may be nil.
func (e *Entry) Source() (*File, *Document) {
	if e.Folder != nil {
		return e.Folder.File, e.Folder.Document
	}
	return e.File, e.Document
}

// Keys lists the keys to quote in the entry's file, those in its inline text included.
func (e *Entry) Keys() []yamlfix.Key {
	switch file, document := e.Source(); {
	case file != nil && document != nil:
		return document.keys(file.Text())
	case file != nil && e.Folder == nil && e.Role.IsYAML():
		return file.Report(e.Role.Dialect()).Keys
	default:
		return nil
	}
}

func (d *Document) keys(text []byte) []yamlfix.Key {
	keys := slices.Clone(d.Report.Keys)
	for _, entry := range d.Entries {
		if entry.IsInline() {
			keys = append(keys, yamlfix.Within(text, entry.Node, entry.Document.keys([]byte(entry.Text)))...)
		}
	}
	return keys
}

// checkContent catches a file that is not what its name promises.
func checkContent(file *File, role Role) finding.List {
	blocking := func(line int, err error) finding.List {
		found := finding.Of(err)
		found.Line, found.Blocks = line, true
		return finding.List{found}
	}
	text := file.Content
	if role != Data || len(text) < 4096 {
		text = file.Text()
	}
	if _, isPointer := fetcher.ParsePointer(text); isPointer {
		return blocking(1, fetcher.Faultf(fetcher.LFSPointer, "Run git lfs pull. In CI, check out with LFS on.",
			"the file is a Git LFS pointer, not the content that it stands for"))
	}
	if role == Data {
		return nil
	}
	if title, isPage := fetcher.PageTitle(text); isPage {
		return blocking(1, fetcher.PageFault(title, "Download the raw file, not the page that shows it."))
	}
	if role != Env {
		return nil
	}
	if yamlfix.NeedsNormalizing(file.Content) {
		return blocking(1, fetcher.Faultf(finding.Encoding, "Save it as UTF-8 with LF or CRLF line ends.",
			"the env file is UTF-16 or has bare CR line ends, which kustomize misreads"))
	}
	number := 0
	for line := range bytes.Lines(file.Content) {
		switch number++; {
		case len(bytes.TrimSuffix(line, []byte("\n"))) >= bufio.MaxScanTokenSize:
			return blocking(number, fetcher.Faultf(fetcher.LimitExceeded, "Put the value in a file of its own, under files.",
				"kustomize silently stops reading an env file at a line of 64 KiB"))
		case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
			return blocking(number, fetcher.Faultf(finding.Encoding, "Save it as UTF-8.", "the line is not valid UTF-8"))
		}
	}
	return nil
}

// checkFields asks kustomize's own decoder, and finds the line of the field that it names.
func checkFields(file *File, document *Document) finding.List {
	var kustomization types.Kustomization
	err := kustomization.Unmarshal(yamlfix.Quote(file.Text(), document.Report.Keys))
	if err == nil {
		kustomization.FixKustomization()
		if problems := kustomization.EnforceFields(); len(problems) > 0 {
			err = errors.New(problems[0])
		} else {
			err = kustomization.CheckEmpty()
		}
	}
	if err == nil {
		return nil
	}
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "invalid Kustomization: "), "json: ")
	found := finding.Of(fetcher.Faultf(finding.InvalidKustomization, "Compare it with kustomize's reference for the field.", "%s", message))
	found.Line = 1
	named := regexp.MustCompile(`unknown field "(.*)"|struct field \S*?(\w+) of type|^(kind|apiVersion) `).FindStringSubmatch(message)
	for pending := slices.Clone(document.Nodes); named != nil && len(pending) > 0; pending = append(pending[1:], pending[0].Content...) {
		for key := range yamlfix.Pairs(pending[0]) {
			if strings.EqualFold(key.Value, cmp.Or(named[1], named[2], named[3])) {
				found.Line, found.Column = key.Line, key.Column
				return finding.List{found}
			}
		}
	}
	return finding.List{found}
}

func (g *Graph) cycles() finding.List {
	var found finding.List
	g.Each(func(entry *Entry, via []*Entry) {
		for _, outer := range via {
			if entry.Folder == nil || outer.Folder == nil {
				continue
			}
			// Each remote entry is a clone of its own, so across one only the very same folder is a cycle.
			_, contains := entry.Folder.Rel(outer.Folder.Place)
			crossesRemote := entry.Pin != nil || slices.ContainsFunc(via[slices.Index(via, outer)+1:], func(e *Entry) bool { return e.Pin != nil })
			if entry.Folder.Place == outer.Folder.Place || contains && !crossesRemote {
				found = append(found, entry.About(fetcher.Faultf(finding.Cycle, "Remove one of the entries that form the loop.",
					"cycle detected: this leads back to %s", g.walker.Name(outer.Folder.Place))))
				return
			}
		}
	})
	return found
}
