/*
 * The shapes of what mpitrace-view embeds. viewer/view/tiles.h describes the tree and its tiles.
 * Times are ticks since the start of the trace, except in the report, which speaks in seconds.
 */

/**
 * @typedef {object} TileNode
 * @property {number} id
 * @property {number} firstRank
 * @property {number} endRank
 * @property {number} from
 * @property {number} to
 * @property {number} group ranks that share a lane of the summary
 * @property {boolean} threads whether every thread has a lane of its own
 * @property {number} firstChild
 * @property {number} children none for a leaf, whose tile holds the events themselves
 */

/** @typedef {Uint16Array | Uint32Array | Float64Array} Column */
/** @typedef {Record<string, Column>} Table */
/** @typedef {'mpi' | 'regions' | 'path'} TrackName */

/**
 * @typedef {object} Tile
 * @property {TileNode} node
 * @property {boolean} leaf
 * @property {Record<string, Table>} tables
 * @property {number} bytes
 */

/** @typedef {{caller: string | null, file: string | null, line: number | null}} Place */

/**
 * @typedef {Place & {function: number, via: string | null, library: string | null}} Line one MPI
 *   function behind one of the user's lines, which reaches it by calling `via`
 */

/** @typedef {Place & {library: string | null, own: boolean}} PathFrame */

/**
 * @typedef {object} Paths a tree of nodes, in which a parent comes first
 * @property {PathFrame[]} frames
 * @property {number[]} nodeFrames
 * @property {number[]} nodeParents how far before its child; a root's leads to -1
 * @property {number[]} siteNodes of the sites and then the constructs, each less the one before;
 *   one without a path has -1
 */

/**
 * @typedef {Place & {name: string, kind: 'task' | 'kernel' | 'copy' | 'device wait' |
 *   'other'}} Construct of OpenMP, or of a device
 */

/** @typedef {{name: string, parent: number}} Frame a node of a call tree; a root's parent is -1 */

/**
 * @typedef {object} Meta
 * @property {string} title
 * @property {string} version
 * @property {number} ticksPerSecond
 * @property {number} events
 * @property {number} messages
 * @property {number} bins in a summary
 * @property {string[]} hosts
 * @property {[host: number, threads: number, leader: number, born: number, died: number][]} ranks
 * @property {[from: number, to: number][]} rankRuns each rank's part of `run`
 * @property {boolean} offCpu whether some rank is off its CPU for long enough to mention
 * @property {number[]} peerGroups by rank: the first group that runs its code, or -1 for a rank
 *   that is missing or serves others
 * @property {number[]} judgedCompute by rank: its time outside MPI while all ranks are recorded
 * @property {('thread' | 'member' | 'stream' | 'metrics')[]} roles by location; the
 *   members of a rank are its OpenMP team
 * @property {number[]} openmpNumbers by location: in its first team, or -1
 * @property {boolean[]} listeners by location
 * @property {number[]} teams by rank: how many OpenMP threads it has at a time
 * @property {(Span & {name: string, rank: number})[]} longest execution of each parallel region
 * @property {({name: string, device: string, model: string} | null)[]} streams by location
 * @property {Span} run from MPI_Init to MPI_Finalize
 * @property {{from: number | null, to: number | null} | null} window where --from and --to cut
 * @property {Construct[]} constructs
 * @property {string[]} files the paths of file I/O outside MPI
 * @property {boolean} totalled whether some constructs were only totalled
 * @property {{windows: Span[], cutsTotals: boolean} | null} detail if there are totalled stretches:
 *   when all ranks have their events, and whether the page holds only some of the stretches
 * @property {boolean} cutsSamples whether it holds only some of the totalled samples
 * @property {{name: string, group: string, inRun: boolean}[]} functions
 * @property {Line[]} lines
 * @property {number[]} siteLines a site is an MPI function, called along one path
 * @property {Line[]} sites their lines; filled in when the page opens
 * @property {Paths} paths
 * @property {string} missingLines why some of the user's code has no lines, like the next, or ''
 * @property {string} shortPaths why the paths are not whole
 * @property {number} steps of marked loops; the page's report may have only the longest
 * @property {number} usedFiles likewise
 * @property {Frame[]} regions
 * @property {Frame[]} frames
 * @property {{name: string, size: number}[]} comms
 * @property {{name: string, unit: string, accumulated: boolean}[]} counters
 * @property {TileNode[]} nodes
 * @property {Finding[]} findings
 * @property {string} verdict if there are no findings
 * @property {string} doubt what the clocks leave open, if that could be a finding
 * @property {string} clocks what they do to the waiting, unless that is slight
 * @property {string[]} warnings
 * @property {Hang | null} hang
 */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} text
 * @property {Span & {rank: number} | null} worst
 */

/**
 * @typedef {object} Hang
 * @property {boolean} running
 * @property {boolean} uncertain the run may have finished after all
 * @property {string[]} explanation
 * @property {string[]} paths from main to where the ranks are
 * @property {number[]} deadlock each rank waits for the next, and the last for the first
 * @property {{ranks: number[], state: string, site: number, waitsFor: string}[]} groups
 * @property {{location: number, since: number, blocked: boolean, waitsFor: number[]}[]} lastCalls
 *   by rank
 */

/**
 * @typedef {object} Report some sections of what mpitrace-report prints as JSON
 * @property {{ranks: number, seconds: number, recorded_seconds: number, complete: boolean,
 *   detail_share: number}} run
 * @property {{rank: number, compute_seconds: number | null, mpi_seconds: number | null,
 *   wait_seconds: number | null, uncertain_wait_seconds: number | null,
 *   blocked_seconds: number | null, preempted_seconds: number | null,
 *   unrecorded_seconds: number}[]} ranks
 * @property {Record<string, number | null>} efficiency
 * @property {(Inclusive & {id: number, parent: number | null, depth: number, function: string,
 *   library: string | null, basis: 'paths' | 'samples' | 'regions'})[]} call_tree depth first
 * @property {(Inclusive & {name: string, own: boolean, entry: string | null})[]} libraries
 * @property {(Inclusive & Place & {function: string | null, library: string})[]} library_calls
 * @property {Record<string, number | null>} device_efficiency
 * @property {(ReportRow & {name: string, calls: number | null, seconds: number | null,
 *   self_seconds: number | null})[]} regions
 * @property {ReportRow[]} steps
 * @property {ReportRow[]} groups
 * @property {ReportRow[]} threads
 * @property {ReportRow[]} parallel_regions
 * @property {ReportRow[]} serial_sections
 * @property {ReportRow[]} thread_waits
 * @property {ReportRow[]} devices
 * @property {ReportRow[]} kernels
 * @property {ReportRow[]} device_waits
 * @property {ReportRow[]} files
 * @property {ReportRow[]} file_lines
 */

/** @typedef {Record<string, string | number | boolean | null>} ReportRow */

/**
 * @typedef {Record<'mpi' | 'wait' | 'paused' | 'waiting' | 'idle', number>} TeamLoad what the mean
 *   OpenMP thread of a rank does besides compute. `wait` is a part of `mpi`; `waiting` is OpenMP's.
 */

/**
 * @typedef {Record<'seconds' | 'share' | 'self_seconds' | 'possible_seconds' | 'mpi_seconds' |
 *   'wait_seconds' | 'load_balance', number | null>} Inclusive times with all that is called
 */

/** @typedef {{from: number, to: number}} Span */
/** @typedef {{location: number, time: number}} Point */

export {};
