// The GitHub action's way in. Quotes split its arguments as in a shell, and nothing in them is expanded or run.
import { split } from 'shlex';

try {
  process.argv.push(...split(process.env.PGOKIT_ARGUMENTS ?? ''));
} catch (cause) {
  console.error(`::error title=pgokit bad-usage::\`arguments\` cannot be split into words: ${cause.message}`);
  process.exit(2);
}
delete process.env.PGOKIT_ARGUMENTS;
await import('../dist/cli.js');
