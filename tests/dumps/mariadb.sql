/*M!999999\- enable the sandbox mode */ 
-- MariaDB dump 10.19  Distrib 10.11.19-MariaDB, for debian-linux-gnu (x86_64)
--
-- Host: localhost    Database: shop
-- ------------------------------------------------------
-- Server version	10.11.19-MariaDB-0+deb12u1-log

/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_CHARACTER_SET_RESULTS=@@CHARACTER_SET_RESULTS */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!40101 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;

--
-- Table structure for table `bytes`
--

DROP TABLE IF EXISTS `bytes`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `bytes` (
  `id` varbinary(8) NOT NULL,
  `fixed` binary(4) DEFAULT NULL,
  `raw` blob DEFAULT NULL,
  `place` point DEFAULT NULL,
  `shape` geometry DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `bytes`
--

LOCK TABLES `bytes` WRITE;
/*!40000 ALTER TABLE `bytes` DISABLE KEYS */;
INSERT INTO `bytes` VALUES
('','\0\0\0\0','',NULL,NULL),
('\0ÿ','a\0\0\0','\0ÿ\'\\\n€\"\\\\\Z\r','\0\0\0\0\0\0\0\0\0\0\0\0\0ð?\0\0\0\0\0\0@','\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0ð?\0\0\0\0\0\0ð?'),
('plain','Õ\\Õ\'','NULL',NULL,NULL);
/*!40000 ALTER TABLE `bytes` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `coupons`
--

DROP TABLE IF EXISTS `coupons`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `coupons` (
  `code` char(6) NOT NULL,
  `worth` decimal(6,2) DEFAULT NULL,
  PRIMARY KEY (`code`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `coupons`
--

LOCK TABLES `coupons` WRITE;
/*!40000 ALTER TABLE `coupons` DISABLE KEYS */;
/*!40000 ALTER TABLE `coupons` ENABLE KEYS */;
UNLOCK TABLES;
/*!50003 SET @saved_cs_client      = @@character_set_client */ ;
/*!50003 SET @saved_cs_results     = @@character_set_results */ ;
/*!50003 SET @saved_col_connection = @@collation_connection */ ;
/*!50003 SET character_set_client  = utf8mb4 */ ;
/*!50003 SET character_set_results = utf8mb4 */ ;
/*!50003 SET collation_connection  = utf8mb4_general_ci */ ;
/*!50003 SET @saved_sql_mode       = @@sql_mode */ ;
/*!50003 SET sql_mode              = '' */ ;
DELIMITER ;;
/*!50003 CREATE*/ /*!50017 DEFINER=`root`@`localhost`*/ /*!50003 trigger noted after insert on coupons for each row begin
  set @n = 1; -- it's a comment
  insert into texts (id, v) values (99, 'from the trigger');
end 
*/;;
DELIMITER ;
/*!50003 SET sql_mode              = @saved_sql_mode */ ;
/*!50003 SET character_set_client  = @saved_cs_client */ ;
/*!50003 SET character_set_results = @saved_cs_results */ ;
/*!50003 SET collation_connection  = @saved_col_connection */ ;

--
-- Table structure for table `derived`
--

DROP TABLE IF EXISTS `derived`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `derived` (
  `id` int(11) NOT NULL,
  `a` int(11) DEFAULT NULL,
  `hidden` int(11) INVISIBLE DEFAULT NULL,
  `b` int(11) DEFAULT NULL,
  `doubled` int(11) GENERATED ALWAYS AS (`a` * 2) VIRTUAL,
  `summed` int(11) GENERATED ALWAYS AS (`a` + `b`) STORED,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `derived`
--

LOCK TABLES `derived` WRITE;
/*!40000 ALTER TABLE `derived` DISABLE KEYS */;
INSERT INTO `derived` (`id`, `a`, `hidden`, `b`, `doubled`, `summed`) VALUES (1,2,3,4,4,6),
(2,NULL,5,6,NULL,NULL);
/*!40000 ALTER TABLE `derived` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Temporary table structure for view `long_texts`
--

DROP TABLE IF EXISTS `long_texts`;
/*!50001 DROP VIEW IF EXISTS `long_texts`*/;
SET @saved_cs_client     = @@character_set_client;
SET character_set_client = utf8mb4;
/*!50001 CREATE VIEW `long_texts` AS SELECT
 NULL AS `id`,
 NULL AS `v` */;
SET character_set_client = @saved_cs_client;

--
-- Table structure for table `numbers`
--

DROP TABLE IF EXISTS `numbers`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `numbers` (
  `id` bigint(20) NOT NULL,
  `tiny` tinyint(1) DEFAULT NULL,
  `big` bigint(20) unsigned DEFAULT NULL,
  `padded` int(6) unsigned zerofill DEFAULT NULL,
  `money` decimal(20,4) DEFAULT NULL,
  `wide` decimal(50,2) DEFAULT NULL,
  `wide_padded` decimal(40,1) unsigned zerofill DEFAULT NULL,
  `single` float DEFAULT NULL,
  `twice` double DEFAULT NULL,
  `yr` year(4) DEFAULT NULL,
  `flag` bit(1) DEFAULT NULL,
  `bits` bit(10) DEFAULT NULL,
  `all_bits` bit(64) DEFAULT NULL,
  `count` bigint(20) DEFAULT NULL COMMENT 'unsigned, primary key (`tiny`); it''s not',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `numbers`
--

LOCK TABLES `numbers` WRITE;
/*!40000 ALTER TABLE `numbers` DISABLE KEYS */;
INSERT INTO `numbers` VALUES
(-9223372036854775808,-128,18446744073709551615,000042,-1234567890123456.7891,1234567890123456789012345678901234567890.10,000000000000000000000000000000000000007.5,1.1,1.7976931348623157e308,2155,'','\'','ÿÿÿÿÿÿÿÿ',-1),
(0,0,0,000000,0.0000,0.00,000000000000000000000000000000000000000.0,-2.5e-20,0.1,0000,'\0','\0\\','\'\n\\\r\Z\0)\"',0),
(1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
/*!40000 ALTER TABLE `numbers` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `order``s lines`
--

DROP TABLE IF EXISTS `order``s lines`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `order``s lines` (
  `sku` varchar(8) NOT NULL,
  `key` int(11) NOT NULL,
  `åç§°` text DEFAULT NULL,
  UNIQUE KEY `key` (`key`,`sku`(4))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `order``s lines`
--

LOCK TABLES `order``s lines` WRITE;
/*!40000 ALTER TABLE `order``s lines` DISABLE KEYS */;
INSERT INTO `order``s lines` VALUES
('b',1,'ç¬”'),
('a',2,NULL);
/*!40000 ALTER TABLE `order``s lines` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `texts`
--

DROP TABLE IF EXISTS `texts`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `texts` (
  `id` int(11) NOT NULL,
  `v` text DEFAULT NULL,
  `fixed` char(5) DEFAULT NULL,
  `western` varchar(20) CHARACTER SET latin1 COLLATE latin1_swedish_ci DEFAULT NULL,
  `chinese` varchar(20) CHARACTER SET gbk COLLATE gbk_chinese_ci DEFAULT NULL,
  `wide` varchar(20) CHARACTER SET utf16 COLLATE utf16_general_ci DEFAULT NULL,
  `size` enum('s','m,l)','it''s') DEFAULT NULL,
  `tags` set('a','b') DEFAULT NULL,
  `doc` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL CHECK (json_valid(`doc`)),
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `texts`
--

LOCK TABLES `texts` WRITE;
/*!40000 ALTER TABLE `texts` DISABLE KEYS */;
INSERT INTO `texts` VALUES
(1,'it\'s \"quoted\" C:\\new\\','ab','cafÃ©â‚¬Â','èª \'å¼ ','ðŸ˜€','m,l)','a,b','{\"a\": [1, \"x\\\"Ã©\"]}'),
(2,'two\nlines\r\n	tab nul\0 sub\Z 100\\% _','','','','','it\'s','','null'),
(3,'a),(5,\'b\');\n-- Dump completed /* # \\N',NULL,NULL,NULL,NULL,NULL,NULL,NULL),
(4,'NULL','007','ÃƒÂ©',NULL,'å¼ ä¼Ÿ','s','b','[]');
/*!40000 ALTER TABLE `texts` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `times`
--

DROP TABLE IF EXISTS `times`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `times` (
  `id` int(11) NOT NULL,
  `born` date DEFAULT NULL,
  `made` datetime(6) DEFAULT NULL,
  `seen` timestamp(3) NULL DEFAULT NULL,
  `span` time(2) DEFAULT NULL,
  `dt` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `times`
--

LOCK TABLES `times` WRITE;
/*!40000 ALTER TABLE `times` DISABLE KEYS */;
INSERT INTO `times` VALUES
(1,'1000-01-01','9999-12-31 23:59:59.999999','2020-06-13 20:00:00.120','-838:59:58.50',1),
(2,'0000-00-00','0000-00-00 00:00:00.000000','0000-00-00 00:00:00.000','00:00:00.00',NULL),
(3,'2020-02-29','1969-12-31 23:59:59.000000','1988-07-01 00:00:00.000',NULL,NULL);
/*!40000 ALTER TABLE `times` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Dumping routines for database 'shop'
--
/*!50003 SET @saved_sql_mode       = @@sql_mode */ ;
/*!50003 SET sql_mode              = '' */ ;
/*!50003 DROP PROCEDURE IF EXISTS `refill` */;
/*!50003 SET @saved_cs_client      = @@character_set_client */ ;
/*!50003 SET @saved_cs_results     = @@character_set_results */ ;
/*!50003 SET @saved_col_connection = @@collation_connection */ ;
/*!50003 SET character_set_client  = utf8mb4 */ ;
/*!50003 SET character_set_results = utf8mb4 */ ;
/*!50003 SET collation_connection  = utf8mb4_general_ci */ ;
DELIMITER ;;
CREATE DEFINER=`root`@`localhost` PROCEDURE `refill`()
begin
  create table made_by_routine (id int primary key);
  insert into texts (id, v) values (98, ';;');
end
;;
DELIMITER ;
/*!50003 SET sql_mode              = @saved_sql_mode */ ;
/*!50003 SET character_set_client  = @saved_cs_client */ ;
/*!50003 SET character_set_results = @saved_cs_results */ ;
/*!50003 SET collation_connection  = @saved_col_connection */ ;

--
-- Final view structure for view `long_texts`
--

/*!50001 DROP VIEW IF EXISTS `long_texts`*/;
/*!50001 SET @saved_cs_client          = @@character_set_client */;
/*!50001 SET @saved_cs_results         = @@character_set_results */;
/*!50001 SET @saved_col_connection     = @@collation_connection */;
/*!50001 SET character_set_client      = utf8mb4 */;
/*!50001 SET character_set_results     = utf8mb4 */;
/*!50001 SET collation_connection      = utf8mb4_general_ci */;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`root`@`localhost` SQL SECURITY DEFINER */
/*!50001 VIEW `long_texts` AS select `texts`.`id` AS `id`,`texts`.`v` AS `v` from `texts` where octet_length(`texts`.`v`) > 9 */;
/*!50001 SET character_set_client      = @saved_cs_client */;
/*!50001 SET character_set_results     = @saved_cs_results */;
/*!50001 SET collation_connection      = @saved_col_connection */;
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;

/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
/*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40101 SET CHARACTER_SET_RESULTS=@OLD_CHARACTER_SET_RESULTS */;
/*!40101 SET COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;

-- Dump completed on 2026-12-26 12:20:04
