package cache

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
)

// RefKey names something that can move: a branch or tag of a repository, or a URL.
type RefKey struct {
	Scope Scope
	Name  string
}

func (k RefKey) bytes() []byte { return []byte(string(k.Scope) + " " + k.Name) }

// Ref is the origin's last answer about a RefKey.
type Ref struct {
	// Entry holds the content that the answer named.
	Entry   Key       `json:"entry"`
	Private bool      `json:"private,omitempty"`
	Checked time.Time `json:"checked"`
	// ETag and LastModified revalidate a download.
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"lastModified,omitempty"`
	// RedirectedTo is where a download ended up, without its query.
	RedirectedTo string `json:"redirectedTo,omitempty"`
}

var (
	refsBucket  = []byte("refs")
	totalBucket = []byte("totals")
	sizeKey     = []byte("size")
)

// Ref returns the last answer that any process recorded.
func (s *Store) Ref(key RefKey) (ref Ref, ok bool) {
	s.mu.Lock()
	pending, changed := s.pending[key]
	s.mu.Unlock()
	if changed {
		if pending == nil {
			return Ref{}, false
		}
		return *pending, true
	}
	s.viewRefs(func(refs *bolt.Bucket) { ok = json.Unmarshal(refs.Get(key.bytes()), &ref) == nil })
	return ref, ok
}

// RefNames lists, for each entry, the refs last seen to point at it.
func (s *Store) RefNames() map[Key][]string {
	s.flush()
	names := map[Key][]string{}
	s.viewRefs(func(refs *bolt.Bucket) {
		_ = refs.ForEach(func(key, value []byte) error {
			var ref Ref
			if _, name, _ := bytes.Cut(key, []byte(" ")); len(name) > 0 && json.Unmarshal(value, &ref) == nil {
				names[ref.Entry] = append(names[ref.Entry], string(name))
			}
			return nil
		})
	})
	return names
}

// SetRef records an answer. Other processes see it after Maintain or Close.
func (s *Store) SetRef(key RefKey, ref Ref) { s.changeRef(key, &ref) }

// ForgetRef drops an answer that the origin has withdrawn.
func (s *Store) ForgetRef(key RefKey) { s.changeRef(key, nil) }

func (s *Store) changeRef(key RefKey, ref *Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending[key] = ref
}

// flush writes what changed, and reports whether the cache may be past its size.
func (s *Store) flush() (overfull bool) {
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	s.mu.Lock()
	changes := maps.Clone(s.pending)
	s.mu.Unlock()
	grown := s.grown.Swap(0)
	if len(changes) == 0 && grown == 0 {
		return false
	}
	err := s.update(func(refs, totals *bolt.Bucket) (err error) {
		for key, ref := range changes {
			if ref == nil {
				err = errors.Join(err, refs.Delete(key.bytes()))
			} else if value, _ := json.Marshal(ref); value != nil {
				err = errors.Join(err, refs.Put(key.bytes(), value))
			}
		}
		size, unknown := strconv.ParseInt(string(totals.Get(sizeKey)), 10, 64)
		if overfull = unknown != nil || size+grown > s.maxSize; unknown != nil {
			return err
		}
		return errors.Join(err, totals.Put(sizeKey, strconv.AppendInt(nil, size+grown, 10)))
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.pending, func(key RefKey, ref *Ref) bool {
		written, ok := changes[key]
		return ok && written == ref
	})
	// On a full disk the index cannot be written, and eviction is what helps.
	return overfull || err != nil
}

// recordSize corrects the running total after a scan, and drops the refs to entries that are gone.
func (s *Store) recordSize(size int64, removed map[Key]bool) {
	_ = s.update(func(refs, totals *bolt.Bucket) error {
		var stale [][]byte
		err := refs.ForEach(func(key, value []byte) error {
			var ref Ref
			if len(removed) > 0 && json.Unmarshal(value, &ref) == nil && removed[ref.Entry] {
				stale = append(stale, bytes.Clone(key))
			}
			return nil
		})
		for _, key := range stale {
			err = errors.Join(err, refs.Delete(key))
		}
		return errors.Join(err, totals.Put(sizeKey, strconv.AppendInt(nil, size, 10)))
	})
}

// bbolt trusts its file: a short one is a SIGBUS and a flipped byte goes
// unnoticed. So each write leaves a checksum beside it, and a file that does not
// match is never opened. That also makes syncing needless. Our own lock blocks,
// where bbolt's would poll every 50 ms.

func (s *Store) indexPath() string { return filepath.Join(s.root, "index.db") }

func (s *Store) indexChecksum() []byte {
	file, err := os.Open(s.indexPath())
	if err != nil {
		return nil
	}
	defer file.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, _ := io.Copy(sum, file)
	return fmt.Appendf(nil, "%08x %020d\n", sum.Sum32(), size)
}

func (s *Store) indexIntact() bool {
	recorded, err := os.ReadFile(s.indexPath() + ".sum")
	return err == nil && len(recorded) > 0 && bytes.Equal(recorded, s.indexChecksum())
}

func (s *Store) viewRefs(read func(refs *bolt.Bucket)) {
	if s.root == "" {
		return
	}
	lock := folderLock(s.root)
	defer lock.Close()
	if lock.RLock() != nil || !s.indexIntact() {
		return
	}
	db, err := bolt.Open(s.indexPath(), 0o600, &bolt.Options{ReadOnly: true})
	if err != nil {
		return
	}
	defer db.Close()
	_ = db.View(func(tx *bolt.Tx) error {
		if refs := tx.Bucket(refsBucket); refs != nil {
			read(refs)
		}
		return nil
	})
}

func (s *Store) update(change func(refs, totals *bolt.Bucket) error) error {
	if s.root == "" {
		return nil
	}
	lock := folderLock(s.root)
	defer lock.Close()
	if err := errors.Join(os.MkdirAll(s.root, 0o700), lock.Lock()); err != nil {
		return err
	}
	if !s.indexIntact() {
		if err := os.RemoveAll(s.indexPath()); err != nil {
			return err
		}
	}
	db, err := bolt.Open(s.indexPath(), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		refs, refsErr := tx.CreateBucketIfNotExists(refsBucket)
		totals, totalsErr := tx.CreateBucketIfNotExists(totalBucket)
		if err := errors.Join(refsErr, totalsErr); err != nil {
			return err
		}
		return change(refs, totals)
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	// Overwritten in place: ext4 answers a truncation or a replacing rename with a flush to the disk.
	sum, err := os.OpenFile(s.indexPath()+".sum", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	written, err := sum.Write(s.indexChecksum())
	return errors.Join(err, sum.Truncate(int64(written)), sum.Close())
}
