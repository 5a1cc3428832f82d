package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThumbnailNames(t *testing.T) {
	for name, c := range map[string]struct{ pictures, keep, want []string }{
		"plain":       {[]string{"a.JPG", "фото.2.png"}, nil, []string{"a_thumb.jpg", "фото.2_thumb.jpg"}},
		"same stem":   {[]string{"a.jpg", "A.png"}, nil, []string{"a.jpg_thumb.jpg", "A.png_thumb.jpg"}},
		"kept":        {[]string{"a.jpg"}, []string{"A_THUMB.JPG"}, []string{"a.jpg_thumb.jpg"}},
		"control":     {[]string{"a\n\x1b\xff\u202e.jpg"}, nil, []string{"a_____thumb.jpg"}},
		"joiner kept": {[]string{"می\u200cروم.jpg"}, nil, []string{"می\u200cروم_thumb.jpg"}},
	} {
		assert.Equal(t, c.want, thumbnailNames(c.pictures, c.keep), name)
	}
}

func TestNamesThatAFileSystemConfusesGetChecksums(t *testing.T) {
	long := strings.Repeat("写", 82)
	for _, pair := range [][]string{
		{"a.jpg", "A.JPG"},
		{"caf\u00e9.jpg", "cafe\u0301.jpg"},
		{"straße.jpg", "STRASSE.jpg"},
		{"ı.jpg", "I.jpg"},
		{"a\n.jpg", "a\t.jpg"},
		{long + "1.jpg", long + "2.jpg"},
	} {
		names := thumbnailNames(pair, nil)
		assert.NotEqual(t, nameKey(names[0]), nameKey(names[1]))
		for _, name := range names {
			assert.Regexp(t, `_[0-9a-f]{8}_thumb\.jpg$`, name)
			assert.True(t, utf8.ValidString(name))
			assert.LessOrEqual(t, len(name), 230)
		}
	}
}

func TestNamesAreAlwaysDistinct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "A", ".jpg", ".png", "_thumb", "_", "\n"}
	var pictures []string
	for range 500 {
		name := "a"
		for range random.IntN(4) {
			name += parts[random.IntN(len(parts))]
		}
		pictures = append(pictures, name+".jpg")
	}
	slices.Sort(pictures)
	pictures = slices.Compact(pictures)

	// Each round must also avoid all the names of the rounds before it.
	var used []string
	seen := map[string]bool{}
	for range 4 {
		for _, name := range thumbnailNames(pictures, used) {
			require.False(t, seen[strings.ToLower(name)], name)
			seen[strings.ToLower(name)] = true
			used = append(used, name)
		}
	}
}
