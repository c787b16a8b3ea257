package git

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
)

// unpacker streams a pack into a Writer. Objects get their names from their
// content, so a server cannot pass one off as another.
type unpacker struct {
	w        *cache.Writer
	limits   fetcher.Limits
	byOffset map[int64]cache.Object
	unpacked int64
	// waiting holds deltas whose base comes later in the pack.
	waiting []delta
}

type delta struct {
	header *packfile.ObjectHeader
	data   []byte
}

func readPack(r io.Reader, w *cache.Writer, limits fetcher.Limits) error {
	source := &firstError{r: fetcher.Capped(r, limits.PackSize, limits.PackTooLarge())}
	u := &unpacker{w: w, limits: limits, byOffset: map[int64]cache.Object{}}
	err := u.read(packfile.NewScanner(source))
	if err == nil {
		_, err = io.Copy(io.Discard, source)
	}
	if _, isFault := errors.AsType[*fetcher.Fault](err); err == nil || isFault {
		return err
	}
	return cmp.Or(source.err, error(fetcher.Garbled("the pack is damaged: %v", err)))
}

// firstError remembers why the stream failed, which the scanner would word as a fault of the pack.
type firstError struct {
	r   io.Reader
	err error
}

func (f *firstError) Read(p []byte) (int, error) {
	n, err := f.r.Read(p)
	if f.err == nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}

func (u *unpacker) read(scanner *packfile.Scanner) error {
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if int64(count) > int64(u.limits.Files) {
		return u.limits.TooManyFiles()
	}
	for range count {
		header, err := scanner.NextObjectHeader()
		if err == nil {
			err = u.readObject(scanner, header)
		}
		if err != nil {
			return err
		}
	}
	for len(u.waiting) > 0 {
		waiting := u.waiting
		u.waiting = nil
		for _, d := range waiting {
			if err := u.apply(d); err != nil {
				return err
			}
		}
		if len(u.waiting) == len(waiting) {
			return errors.New("a delta has no base")
		}
	}
	_, err = scanner.Checksum()
	return err
}

func (u *unpacker) readObject(scanner *packfile.Scanner, header *packfile.ObjectHeader) error {
	if err := u.grow(header.Length); err != nil {
		return err
	}
	if header.Type.IsDelta() {
		if header.Length > u.limits.FileSize {
			return u.limits.FileTooLarge()
		}
		var data bytes.Buffer
		if _, _, err := scanner.NextObject(&data); err != nil {
			return err
		}
		return u.apply(delta{header, data.Bytes()})
	}
	if !header.Type.Valid() {
		return errors.New("an object has no type")
	}
	object, err := u.w.Write(cache.Type(header.Type.String()), header.Length, func(content io.Writer) error {
		_, _, err := scanner.NextObject(content)
		return err
	})
	u.byOffset[header.Offset] = object
	return err
}

func (u *unpacker) apply(d delta) error {
	base, ok := u.byOffset[d.header.OffsetReference]
	if d.header.Type == plumbing.REFDeltaObject {
		base, ok = u.w.Find(cache.ID(d.header.Reference.String()))
	}
	if !ok {
		u.waiting = append(u.waiting, d)
		return nil
	}
	_, skip := binary.Uvarint(d.data)
	size, _ := binary.Uvarint(d.data[max(skip, 0):])
	if max(size, uint64(base.Size)) > uint64(u.limits.FileSize) {
		return u.limits.FileTooLarge()
	}
	if err := u.grow(int64(size)); err != nil {
		return err
	}
	content, err := base.Bytes()
	if err == nil {
		content, err = packfile.PatchDelta(content, d.data)
	}
	if err == nil {
		u.byOffset[d.header.Offset], err = u.w.Add(base.Type, int64(len(content)), bytes.NewReader(content))
	}
	return err
}

func (u *unpacker) grow(size int64) error {
	if size < 0 || size > u.limits.UnpackedSize-u.unpacked {
		return u.limits.UnpacksTooLarge()
	}
	u.unpacked += size
	return nil
}
