\echo Use "ALTER EXTENSION mysql_cdc UPDATE TO '1.1'" to load this file. \quit

-- The sections follow the files of sql/install/.  Nothing is dropped with
-- CASCADE: if a user's object depends on it, the update must fail.

-- Catalog

-- Wrapper

-- Positions

-- Changes

-- Slots

-- Subscriptions

-- Status

-- Migration
