// Added to the package runtime/pprof of each instrumented Go program, by an overlay. It samples from the start of the
// program to its end, and follows the signals of src/formats/raw-folder.ts. It sets no signal handler.
//
// The overlay also renames the package's StartCPUProfile and StopCPUProfile to pgokitStartCPU and pgokitStopCPU, and
// adds the constant pgokitRawFolder.

package pprof

import (
	"bytes"
	"internal/runtime/exithook"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	pgokitPoll         = 10 * time.Millisecond
	pgokitPollsPerSave = 10
	pgokitSavePeriod   = 30 * time.Second
)

// A process has only one CPU profile at a time. While the program runs its own, pgokit keeps a copy of that.
type pgokitProfile struct {
	data bytes.Buffer
	// The program's writer, or nil for a profile that the program knows nothing of.
	program io.Writer
	cutOff  atomic.Bool
}

func (profile *pgokitProfile) Write(data []byte) (int, error) {
	if profile.program != nil && !profile.cutOff.Load() {
		if _, err := profile.program.Write(data); err != nil {
			profile.cutOff.Store(true)
		}
	}
	return profile.data.Write(data)
}

var pgokit struct {
	sync.Mutex
	folder string
	// A file that exists until the process has saved. One that is left over tells of a process that was killed.
	pending string
	// Nil once the process is ending.
	running *pgokitProfile
}

// Set in a program that has C code.
var pgokitSaveOtherLanguages func()

func StartCPUProfile(w io.Writer) error {
	pgokit.Lock()
	defer pgokit.Unlock()
	if pgokit.running == nil || pgokit.running.program != nil {
		return pgokitStartCPU(w)
	}
	pgokitSave()
	return pgokitStart(w)
}

func StopCPUProfile() {
	pgokit.Lock()
	defer pgokit.Unlock()
	if pgokit.running == nil {
		pgokitStopCPU()
	} else if pgokit.running.program != nil {
		pgokitSave()
		pgokitStart(nil)
	}
}

func pgokitStart(program io.Writer) error {
	pgokit.running = &pgokitProfile{program: program}
	return pgokitStartCPU(pgokit.running)
}

// Ends the running profile. Its file gets its name only when it is whole.
func pgokitSave() {
	pgokitStopCPU()
	name := pgokit.folder + "/go-" + strconv.Itoa(os.Getpid()) + "-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	if os.WriteFile(name+".part", pgokit.running.data.Bytes(), 0o666) == nil {
		os.Rename(name+".part", name+".pprof")
	}
	pgokit.running = nil
}

// A profile of the program's own cannot be split, and is saved when it ends.
func pgokitSaveAndGoOn() {
	pgokit.Lock()
	defer pgokit.Unlock()
	if pgokit.running != nil && pgokit.running.program == nil {
		pgokitSave()
		pgokitStart(nil)
	}
}

func pgokitAtExit() {
	pgokit.Lock()
	defer pgokit.Unlock()
	// A program that never stops its own profile gets nothing of it.
	pgokit.running.cutOff.Store(true)
	pgokitSave()
	os.Remove(pgokit.pending)
	if pgokitSaveOtherLanguages != nil {
		pgokitSaveOtherLanguages()
	}
}

func pgokitIsAsked(signal string) bool {
	_, err := os.Stat(pgokitRawFolder + "/" + signal)
	return err == nil
}

// Saves once the file `flush` appears, and again and again for as long as it stays.
func pgokitWatch() {
	for polls := 0; ; time.Sleep(pgokitPoll) {
		if !pgokitIsAsked("flush") {
			polls = 0
			continue
		}
		if polls%pgokitPollsPerSave == 0 {
			pgokitSaveAndGoOn()
			os.Remove(pgokit.pending)
		}
		polls++
	}
}

func pgokitSaveRegularly() {
	time.AfterFunc(pgokitSavePeriod, func() {
		pgokitSaveAndGoOn()
		pgokitSaveRegularly()
	})
}

func init() {
	pgokit.folder = pgokitRawFolder
	if named := os.Getenv("PGOKIT_COUNTS"); named != "" {
		// The program may change its working folder before it saves.
		pgokit.folder, _ = filepath.Abs(named)
		os.MkdirAll(pgokit.folder, 0o777)
	}
	pgokit.pending = pgokitRawFolder + "/pending-" + strconv.Itoa(os.Getpid()) + "-go"
	os.WriteFile(pgokit.pending, nil, 0o666)
	pgokitStart(nil)
	exithook.Add(exithook.Hook{F: pgokitAtExit, RunOnFailure: true})
	pgokitSaveRegularly()
	if pgokitIsAsked("watch") {
		go pgokitWatch()
	}
}
