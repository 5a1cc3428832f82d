package main

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	suffix = "_thumb.jpg"
	// maxStem leaves room, in the 255 bytes that file systems allow, for a
	// checksum, the suffix and the decoration of a temporary file.
	maxStem = 200
)

// thumbnailNames returns a name for the thumbnail of each picture. On no file
// system is one the same as another, or as one of keep.
//
// A name that several pictures want goes to none of them, so that it never
// passes from one picture to another when a namesake joins the folder.
func thumbnailNames(pictures, keep []string) []string {
	taken := map[string]bool{}
	for _, name := range keep {
		taken[nameKey(name)] = true
	}
	names := make([]string, len(pictures))
	for attempt, left := 0, len(pictures); left > 0; attempt++ {
		wanted := map[string][]int{}
		for i, picture := range pictures {
			if names[i] == "" {
				key := nameKey(candidate(picture, i, attempt))
				wanted[key] = append(wanted[key], i)
			}
		}
		for key, by := range wanted {
			if i := by[0]; len(by) == 1 && !taken[key] {
				names[i] = candidate(pictures[i], i, attempt)
				left--
			}
			taken[key] = true
		}
	}
	return names
}

// candidate returns a name for the picture that is more distinctive with each attempt.
func candidate(picture string, index, attempt int) string {
	switch attempt {
	case 0:
		return stem(strings.TrimSuffix(picture, filepath.Ext(picture))) + suffix
	case 1:
		return stem(picture) + suffix
	case 2:
		return fmt.Sprintf("%s_%08x%s", stem(picture), crc32.ChecksumIEEE([]byte(picture)), suffix)
	default:
		return fmt.Sprintf("%s_%d-%d%s", stem(picture), index, attempt, suffix)
	}
}

// stem returns name without awkward characters, cut between two characters if it is long.
func stem(name string) string {
	name = strings.Map(func(r rune) rune {
		if isAwkward(r) {
			return '_'
		}
		return r
	}, name)
	return strings.ToValidUTF8(name[:min(len(name), maxStem)], "")
}

// isAwkward reports whether r would disturb a terminal, or stands for a byte that is not UTF-8.
func isAwkward(r rune) bool {
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// nameKey is equal for names that some file system would take for the same.
// Windows compares in upper case, and macOS by case folding and decomposition.
func nameKey(name string) string {
	return norm.NFD.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(name))))
}

// hasSuffix reports whether name ends as a thumbnail's does.
func hasSuffix(name string) bool { return strings.HasSuffix(nameKey(name), suffix) }
