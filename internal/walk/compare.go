package walk

import (
	"bytes"
	"slices"
)

func (g *Graph) entries() []*Entry {
	var entries []*Entry
	g.Each(func(entry *Entry, _ []*Entry) { entries = append(entries, entry) })
	return entries
}

// Complete reports whether every entry led somewhere.
func (g *Graph) Complete() bool {
	return !slices.ContainsFunc(g.entries(), func(e *Entry) bool { return e.Err != nil || e.Folder != nil && e.Folder.Err != nil })
}

// SameAs reports whether two complete walks of a target found the same pins, places and bytes.
func (g *Graph) SameAs(other *Graph) bool {
	return g.Complete() && other.Complete() && slices.EqualFunc(g.entries(), other.entries(), sameEntry)
}

func sameEntry(a, b *Entry) bool {
	if a.Text != b.Text || (a.Pin == nil) != (b.Pin == nil) || (a.Folder == nil) != (b.Folder == nil) {
		return false
	}
	if a.Pin != nil {
		// A guess does not ask, so it cannot know whether asking takes a credential.
		if a.Pin.Remote != b.Pin.Remote || a.Pin.ID != b.Pin.ID {
			return false
		}
	}
	if a.Folder != nil {
		return a.Folder.Path == b.Folder.Path && sameFile(a.Folder.File, b.Folder.File)
	}
	return sameFile(a.File, b.File)
}

func sameFile(a, b *File) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Path == b.Path && bytes.Equal(a.Content, b.Content)
}
