package osthread

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// systemLimits returns the limits that leave fewer than wanted threads, and perhaps others.
// One that cannot be read is left out.
func systemLimits(wanted int) []systemLimit { return append(cgroupLimits(), userLimit(wanted)...) }

func read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}

// cgroupLimits returns the pids.max of the process's cgroup and of those above it.
func cgroupLimits() (limits []systemLimit) {
	for line := range strings.Lines(read("/proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		root := "/sys/fs/cgroup"
		if len(parts) == 3 && slices.Contains(strings.Split(parts[1], ","), "pids") {
			root += "/pids" // version 1
		} else if len(parts) < 3 || parts[1] != "" {
			continue
		}
		for dir := filepath.Join(root, parts[2]); strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
			if limit, err := strconv.Atoi(read(dir, "pids.max")); err == nil {
				used, _ := strconv.Atoi(read(dir, "pids.current"))
				limits = append(limits, systemLimit{filepath.Join(dir, "pids.max"), limit, limit - used})
			}
		}
	}
	return limits
}

const rlimitNproc = 6 // RLIMIT_NPROC

// userLimit returns RLIMIT_NPROC, which counts the threads of all the user's processes, and
// does not bind root.
func userLimit(wanted int) []systemLimit {
	var rlimit syscall.Rlimit
	if os.Getuid() == 0 || syscall.Getrlimit(rlimitNproc, &rlimit) != nil || rlimit.Cur > math.MaxInt32 {
		return nil
	}
	limit := int(rlimit.Cur)
	var load float64
	var runnable, everyones int
	_, err := fmt.Sscanf(read("/proc/loadavg"), "%f %f %f %d/%d", &load, &load, &load, &runnable, &everyones)
	if err == nil && limit-everyones > 2*wanted {
		return nil // with no need to count
	}
	return []systemLimit{{"RLIMIT_NPROC (ulimit -u)", limit, limit - usersThreads()}}
}

func usersThreads() (n int) {
	dirs, _ := filepath.Glob("/proc/[0-9]*/task")
	for _, dir := range dirs {
		var stat syscall.Stat_t
		if syscall.Stat(dir, &stat) == nil && int(stat.Uid) == os.Getuid() {
			n += int(stat.Nlink) - 2 // a directory has a link for each one in it, and two more
		}
	}
	return n
}
