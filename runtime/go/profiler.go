// Added by an overlay to the package runtime/pprof of each instrumented Go program. It samples the program from start
// to exit, and obeys the control files of src/formats/raw-folder.ts. It installs no signal handler.
//
// The overlay also renames the package's StartCPUProfile and StopCPUProfile to pgokitStartCPU and pgokitStopCPU, and
// adds the constant pgokitRawFolder.

package pprof

import (
	"bytes"
	pgokitformat "internal/profile"
	"internal/runtime/exithook"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

const (
	pgokitPoll         = 10 * time.Millisecond
	pgokitPollsPerSave = 10
	pgokitSavePeriod   = 30 * time.Second
)

// A CPU profile that the program itself started. A process can run only one, so this is merged from pgokit's saves.
type pgokitOwnProfile struct {
	writer io.Writer
	parts  []*bytes.Buffer
}

func (own *pgokitOwnProfile) deliver() {
	if len(own.parts) == 1 {
		own.parts[0].WriteTo(own.writer)
		return
	}
	var parts []*pgokitformat.Profile
	for _, data := range own.parts {
		if part, err := pgokitformat.Parse(data); err == nil {
			parts = append(parts, part)
		}
	}
	if whole, err := pgokitformat.Merge(parts); err == nil {
		whole.Write(own.writer)
	}
}

var pgokit struct {
	sync.Mutex
	// The folder that PGOKIT_COUNTS names, and the one that counts go to. They differ in a remote run.
	given, folder string
	isRemote      bool
	saves         int
	// A marker file that exists until the process has saved. A leftover marker means that the process was killed.
	pending string
	// Nil once the process is ending.
	running *bytes.Buffer
	own     *pgokitOwnProfile
}

// src/formats/runtime/stamps.ts fills in the digits after the link.
var pgokitStamp = "pgokit-build=0000000000000000"

// Set in a program that has C code.
var pgokitSaveOtherLanguages func()

func StartCPUProfile(w io.Writer) error {
	pgokit.Lock()
	defer pgokit.Unlock()
	if pgokit.running == nil || pgokit.own != nil {
		return pgokitStartCPU(w)
	}
	pgokitSave()
	pgokit.own = &pgokitOwnProfile{writer: w}
	return pgokitStart()
}

func StopCPUProfile() {
	pgokit.Lock()
	defer pgokit.Unlock()
	if pgokit.running == nil {
		pgokitStopCPU()
	} else if pgokit.own != nil {
		pgokitSave()
		pgokit.own.deliver()
		pgokit.own = nil
		pgokitStart()
	}
}

func pgokitStart() error {
	pgokit.running = new(bytes.Buffer)
	if pgokit.own != nil {
		pgokit.own.parts = append(pgokit.own.parts, pgokit.running)
	}
	return pgokitStartCPU(pgokit.running)
}

// Stops the running profile and writes it. The file is renamed into place once it is complete.
func pgokitSave() {
	pgokitStopCPU()
	pgokitEnsureFolder()
	name := pgokit.folder + "/go-" + strconv.Itoa(os.Getpid()) + "-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	if os.WriteFile(name+".part", pgokit.running.Bytes(), 0o666) == nil {
		os.Rename(name+".part", name+".pprof")
		pgokit.saves++
		pgokitUpdateFileCount()
	}
	pgokit.running = nil
}

// Uses the layout of runtime/counts-folder.h, but with one folder per process, since each save is a new file anyway.
func pgokitEnsureFolder() {
	if _, err := os.Stat(pgokit.folder + "/files"); !pgokit.isRemote || (pgokit.folder != "" && err == nil) {
		return
	}
	digits := pgokitStamp[len(pgokitStamp)-16:]
	pgokit.folder = pgokit.given + "/pgokit-" + digits + "-" + strconv.FormatUint(rand.Uint64()|1<<63, 16)
	pgokit.saves = 0
	if err := os.MkdirAll(pgokit.folder, 0o777); err != nil {
		os.Stderr.WriteString("pgokit: cannot write to PGOKIT_COUNTS=" + pgokit.given + ": " + err.Error() + "\n")
	}
	pgokitUpdateFileCount()
	// A server may switch to another user.
	if os.Geteuid() == 0 {
		os.Chmod(pgokit.folder, 0o777)
		os.Chmod(pgokit.folder+"/files", 0o666)
	}
}

func pgokitUpdateFileCount() {
	if pgokit.isRemote {
		os.WriteFile(pgokit.folder+"/files", []byte(strconv.Itoa(pgokit.saves)+"\n"), 0o666)
	}
}

func pgokitSaveAndGoOn() {
	pgokit.Lock()
	defer pgokit.Unlock()
	if pgokit.running != nil {
		pgokitSave()
		pgokitStart()
	}
}

func pgokitAtExit() {
	pgokit.Lock()
	defer pgokit.Unlock()
	pgokitSave()
	os.Remove(pgokit.pending)
	if pgokitSaveOtherLanguages != nil {
		pgokitSaveOtherLanguages()
	}
}

func pgokitIsAsked(signal string) bool {
	_, err := os.Stat(pgokit.given + "/" + signal)
	return err == nil
}

// Saves when the file `flush` appears, and repeatedly for as long as it exists.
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

func pgokitSaveRegularly(period time.Duration) {
	time.AfterFunc(period, func() {
		pgokitSaveAndGoOn()
		if pgokit.isRemote {
			os.Remove(pgokit.pending)
		}
		pgokitSaveRegularly(period)
	})
}

func init() {
	pgokit.given = pgokitRawFolder
	if named := os.Getenv("PGOKIT_COUNTS"); named != "" {
		// The program may change its working directory before it saves.
		pgokit.given, _ = filepath.Abs(named)
		os.Setenv("PGOKIT_COUNTS", pgokit.given)
		_, notLocal := os.Stat(pgokitRawFolder + ".home")
		pgokit.isRemote = named != pgokitRawFolder || notLocal != nil
	}
	if !pgokit.isRemote {
		pgokit.folder = pgokitRawFolder
	}
	pgokitEnsureFolder()
	pgokit.pending = pgokit.folder + "/pending-" + strconv.Itoa(os.Getpid()) + "-go"
	os.WriteFile(pgokit.pending, nil, 0o666)
	pgokitStart()
	exithook.Add(exithook.Hook{F: pgokitAtExit, RunOnFailure: true})
	period := pgokitSavePeriod
	if seconds, _ := strconv.Atoi(os.Getenv("PGOKIT_SAVE_EVERY")); seconds > 0 {
		period = time.Duration(seconds) * time.Second
	}
	pgokitSaveRegularly(period)
	if pgokitIsAsked("watch") {
		go pgokitWatch()
	}
}
