// Package survey sends the values and errors of popular libraries through
// Cloister, and then uses them hard. It has only tests, and is a module of its
// own so that Cloister does not depend on those libraries.
package survey
