// Do not import this file: it goes away. Import from ../recipe/cures.js.
export { accountForCures, writeCures, type CureResult } from '../recipe/cures.js';
