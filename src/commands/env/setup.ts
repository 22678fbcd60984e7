// What `pgokit env` leaves on disk for its server and for `pgokit check`. All of it is in the scratch folder, so `env`
// writes nothing into the project, and files that are unused for a week are removed.
import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../../base/digest.js';
import { Ledger } from '../../intercept/ledger.js';
import { OnDemandBroker } from '../../intercept/on-demand.js';
import type { Profile } from '../../profile/profile.js';
import { loadProfile, saveProfile } from '../../profile/saved.js';
import { isFile, listFolder, tryReadJson, writeJson } from '../../system/files.js';
import { scratchFolder, type Environment } from '../../system/host.js';
import type { State } from '../../workspace/state.js';

export interface ServerSettings {
  /** Where `env` ran, and its `--config`. */
  cwd: string;
  config?: string;
  /** The variables that the server takes from `env`. It gets the others, which may be secrets, from the build. */
  variables: [name: string, value: string | null][];
}

export class EnvSetup {
  constructor(readonly broker: OnDemandBroker) {}

  /** The one whose variables are set, or else the project's latest. */
  static find(env: Environment, state: State): EnvSetup | undefined {
    const latest = tryReadJson(latestFile(state));
    const broker =
      OnDemandBroker.in(env) ??
      (typeof latest === 'string' ? OnDemandBroker.in({ PGOKIT_BROKER: latest }) : undefined);
    return broker && new EnvSetup(broker);
  }

  /** The profile is copied, because the ledgers refer to its functions by their position. */
  save(settings: ServerSettings, profile: Profile, state: State): void {
    saveProfile(profile, this.broker.file('profile'));
    writeJson(this.broker.file('settings.json'), settings);
    writeJson(latestFile(state), this.broker.folder);
  }

  settings(): ServerSettings {
    return tryReadJson(this.broker.file('settings.json')) as ServerSettings;
  }

  profile(): Profile {
    return loadProfile(this.broker.file('profile'));
  }

  /** What the server had to report, with one diagnostic on each line. */
  get diagnosticsFile(): string {
    return this.broker.file('diagnostics.jsonl');
  }

  /** Each copy of the sources has a ledger. */
  ledgerFile(root: string): string {
    return path.join(this.broker.file('ledgers'), `${shortDigest(root)}.jsonl`);
  }

  ledgers(): Ledger[] {
    const folder = this.broker.file('ledgers');
    return listFolder(folder).map((name) => Ledger.read(path.join(folder, name)));
  }
}

/** Shared by all of a project's `env` commands. It holds the profiles in the compilers' own formats. */
export function sharedFolder({ id }: State): string {
  const folder = path.join(scratchFolder(), `env-${id}`);
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

export const latestFile = (state: State): string => path.join(sharedFolder(state), 'latest.json');

/** Cargo lists the profile among a crate's inputs. It now compiles again what an earlier `env` gave a profile. */
export function outdateEarlierBuilds(state: State): void {
  const [folder, now] = [sharedFolder(state), new Date()];
  for (const name of listFolder(folder))
    if (isFile(path.join(folder, name))) fs.utimesSync(path.join(folder, name), now, now);
}
