package config

import "github.com/sqsward/sqsward/internal/store/storeurl"

// Store says where failure records, claims and checkpoints are kept.
type Store struct {
	URL string `key:"url" help:"Where failure records, claims and checkpoints are kept: sqlite:PATH, dynamodb://TABLE or none. By default a SQLite file in your state directory."`
}

func (s *Store) validate() []problem {
	if _, err := storeurl.Parse(s.URL); err != nil {
		return []problem{problemf("url", "%v", err)}
	}
	return nil
}
